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

function buildProgram(specs: NamedSpec[]): Command {
  const program = new Command("waybill")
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

export function runProgram(specs: NamedSpec[]): void {
  buildProgram(specs).parseAsync().catch(reportFailure);
}
