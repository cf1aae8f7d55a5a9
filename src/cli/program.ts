import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { printableLines } from "../protocol/printable.ts";
import { type CommandSpec, GROUPS } from "./command.ts";
import { reportFailure } from "./output.ts";

export type NamedSpec = [name: string, spec: CommandSpec];

function addJsonOption(command: Command): void {
  const hasItsOwn = command.options.some(({ long }) => long === "--json");
  if (command.commands.length === 0 && !hasItsOwn) command.option("--json", "print the result as JSON");
  command.commands.forEach(addJsonOption);
}

export function buildProgram(specs: NamedSpec[]): Command {
  const program = new Command("waybill")
    .helpCommand("help [command]", "show a command's options and examples; help all lists every command")
    .description("The commit barrier for AI agents.")
    .version(manifest.version)
    // A mistaken argument is quoted, and may have been pasted from somebody else.
    .configureOutput({ outputError: (text, write) => write(printableLines(text)) })
    .enablePositionalOptions()
    .addHelpText(
      "after",
      "\nExit codes: 0 done, 2 refused or a problem found, 3 kept for later, 4 outcome unknown, 1 could not run.",
    );
  for (const [name, spec] of specs) {
    const command = program.command(name).description(spec.summary).helpGroup(GROUPS[spec.group]);
    command.addHelpText("after", `\nExamples:\n${spec.examples.map((line) => `  ${line}`).join("\n")}`);
    spec.define(command);
    addJsonOption(command);
  }
  return program;
}

/** What most people need first, in the order in which they come to need it. */
export const FIRST_COMMANDS = ["demo", "run", "status", "approve", "deny", "console", "grant", "hold"];

/** The help of a program that has only the first commands. `others` is how many more there are. */
export function withShortHelp(program: Command, others: number): Command {
  for (const command of program.commands) command.helpGroup("The commands that most people need first:");
  return program
    .helpCommand(false)
    .addHelpText(
      "after",
      `\nRun waybill help all to see the other ${others} commands, including those for agents.\n` +
        "Run waybill help COMMAND to see one command's options and examples.",
    );
}

export function runProgram(program: Command): void {
  program.parseAsync().catch(reportFailure);
}
