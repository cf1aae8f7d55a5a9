import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { GROUPS } from "../command.ts";
import { buildProgram, FIRST_COMMANDS, type NamedSpec, runProgram, withShortHelp } from "../program.ts";

const allNames = () =>
  readdirSync(join(__dirname, "commands")).flatMap((file) =>
    file.endsWith(".cjs") ? [basename(file, ".cjs")] : [],
  );

const load = (name: string): NamedSpec => [name, require(`./commands/${name}.cjs`).spec];

/** Only the command that was named is loaded; the list of commands and mistakes need them all. */
function specsFor(wanted: string | undefined): NamedSpec[] {
  const all = allNames();
  const names = wanted !== undefined && all.includes(wanted) ? [wanted] : all;
  const groups = Object.keys(GROUPS);
  return names.map(load).sort(([, a], [, b]) => groups.indexOf(a.group) - groups.indexOf(b.group));
}

const words = process.argv.slice(2);
const [first, second] = words;

if (first === "__complete") {
  import("../completion/answer.ts").then(({ answerShell }) => answerShell(words.slice(1), specsFor));
} else if (/^(help|--help|-h) all$/.test(`${first} ${second}`)) {
  buildProgram(specsFor(undefined)).help();
} else if (/^(|help|--help|-h)$/.test(words.join(" "))) {
  const others = allNames().length - FIRST_COMMANDS.length;
  withShortHelp(buildProgram(FIRST_COMMANDS.map(load)), others).help({ error: words.length === 0 });
} else {
  runProgram(buildProgram(first === "--version" ? [] : specsFor(first === "help" ? second : first)));
}
