// Every piece of text in the source that could reach a user, and the table of commands to hold it against.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { parseAst } from "rolldown/parseAst";
import { buildProgram } from "../../src/cli/program.ts";

const SOURCE = join(import.meta.dirname, "../../src");

/** Stands where a template has a value put in. */
export const VALUE = "\u2026";

function* stringsIn(node) {
  if (Array.isArray(node)) for (const each of node) yield* stringsIn(each);
  else if (node?.type === "Literal" && typeof node.value === "string") yield node.value;
  else if (typeof node === "object" && node !== null && node.type !== "ImportDeclaration") {
    if (node.type === "TemplateLiteral") yield node.quasis.map(({ value }) => value.cooked).join(VALUE);
    for (const child of Object.values(node)) yield* stringsIn(child);
  }
}

export const TEXTS = readdirSync(SOURCE, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) =>
    [...stringsIn(parseAst(readFileSync(join(SOURCE, file), "utf8"), { lang: "ts" }))]
      .filter((text) => text.includes(" "))
      .map((text) => ({ file, text })),
  );

// The built commands load in a fraction of the time that their source takes.
const BUILT = join(SOURCE, "../dist/bin/commands");
const PROGRAM = buildProgram(
  readdirSync(BUILT)
    .filter((file) => file.endsWith(".cjs"))
    .map((file) => [basename(file, ".cjs"), createRequire(import.meta.url)(join(BUILT, file)).spec]),
);

const familyOf = (command) => [command, ...command.commands.flatMap(familyOf)];

export const COMMANDS = PROGRAM.commands.flatMap(familyOf);

/** Words that follow the program's name in a sentence or a script, as in "the waybill command". */
const PROSE = ["command", "for", "here", "offered"];

const subcommand = (parent, name) => parent.commands.find((each) => each.name() === name);

/** What is wrong with the commands that a text names. A command runs to the end of its clause. */
export function commandFaults(text: string): string[] {
  const named = text.matchAll(
    /(?<![\w/.-])waybill ([a-z]+)\b((?:(?![.,;:] |\bwaybill | (?:or|and|with) )[^`\n()])*)/g,
  );
  return [...named].flatMap(([, name, rest]) => {
    if (name === "help" || PROSE.includes(name)) return [];
    const top = subcommand(PROGRAM, name);
    if (!top) return [`there is no command waybill ${name}`];
    const [, second = ""] = rest.split(" ");
    const command = subcommand(top, second) ?? subcommand(top, top._defaultCommandName);
    const known = (command ? [command] : familyOf(top)).flatMap(({ options }) =>
      options.map(({ long }) => long),
    );
    const options =
      rest
        .split(" -- ")[0]
        .replace(/"[^"]*"/g, "")
        .match(/(?<= )--[a-z][a-z-]*/g) ?? [];
    return options
      .filter((option) => option !== "--help" && name !== "gh" && !known.includes(option))
      .map((option) => `waybill ${name} has no ${option}`);
  });
}

/** What is wrong with a command that is shown to be run as it is: it must have every argument that is required. */
export function usageFault(line: string): string | undefined {
  const [, name, ...words] = line.split(" ");
  const top = subcommand(PROGRAM, name);
  if (words.includes("--help")) return undefined;
  const named = subcommand(top, words[0]);
  const command = named ?? subcommand(top, top._defaultCommandName) ?? top;
  if (command.commands.length > 0) return `${line} needs a subcommand`;
  const rest = words.slice(named ? 1 : 0);
  const given = rest.filter((word, index) => {
    const before = command.options.find(({ long }) => long === rest[index - 1]);
    return !word.startsWith("--") && !before?.required;
  });
  const { registeredArguments: wanted, options } = command;
  if (given.length < wanted.filter(({ required }) => required).length) return `${line} lacks an argument`;
  if (given.length > wanted.length && !wanted.at(-1)?.variadic) return `${line} has too many arguments`;
  const lacking = options.find(({ mandatory, long }) => mandatory && !rest.includes(long));
  return lacking && `${line} lacks ${lacking.long}`;
}
