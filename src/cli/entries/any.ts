import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { GROUPS } from "../command.ts";
import { type NamedSpec, runProgram } from "../program.ts";

const commandsFolder = join(__dirname, "commands");

/** Only the command that was named is loaded; the list of commands and mistakes need them all. */
function specsFor(wanted: string | undefined): NamedSpec[] {
  const all = readdirSync(commandsFolder).flatMap((file) =>
    file.endsWith(".cjs") ? [basename(file, ".cjs")] : [],
  );
  const names = wanted !== undefined && all.includes(wanted) ? [wanted] : all;
  const groups = Object.keys(GROUPS);
  return names
    .map((name): NamedSpec => [name, require(`./commands/${name}.cjs`).spec])
    .sort(([, a], [, b]) => groups.indexOf(a.group) - groups.indexOf(b.group));
}

const [first, second] = process.argv.slice(2);
runProgram(first === "--version" ? [] : specsFor(first === "help" ? second : first));
