import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { printable } from "../protocol/printable.ts";
import { type CommandSpec, EXIT, GROUPS } from "./command.ts";

const commandsFolder = join(__dirname, "commands");

/** Only the command that was named is loaded; help and mistakes need them all. */
function specsFor(wanted: string | undefined): [string, CommandSpec][] {
  const all = readdirSync(commandsFolder).flatMap((file) =>
    file.endsWith(".cjs") ? [basename(file, ".cjs")] : [],
  );
  const names = wanted !== undefined && all.includes(wanted) ? [wanted] : all;
  const groups = Object.keys(GROUPS);
  return names
    .map((name): [string, CommandSpec] => [name, require(`./commands/${name}.cjs`).spec])
    .sort(([, a], [, b]) => groups.indexOf(a.group) - groups.indexOf(b.group));
}

function addJsonOption(command: Command): void {
  if (command.commands.length === 0) command.option("--json", "print the result as JSON");
  command.commands.forEach(addJsonOption);
}

function buildProgram(wanted: string | undefined): Command {
  const program = new Command("waybill")
    .description("The commit barrier for AI agents.")
    .version(manifest.version)
    .enablePositionalOptions()
    .addHelpText("after", "\nExit codes: 0 done, 2 refused or a problem found, 3 staged, 1 could not run.");
  for (const [name, spec] of specsFor(wanted)) {
    const command = program.command(name).description(spec.summary).helpGroup(GROUPS[spec.group]);
    command.addHelpText("after", `\nExamples:\n${spec.examples.map((line) => `  ${line}`).join("\n")}`);
    spec.define(command);
    addJsonOption(command);
  }
  return program;
}

function reportFailure(error: unknown): void {
  const failure = { code: error instanceof WaybillError ? error.code : "error", message: messageOf(error) };
  if (process.argv.includes("--json"))
    process.stdout.write(`${JSON.stringify({ error: failure }, null, 2)}\n`);
  process.stderr.write(`waybill: ${printable(failure.message)}\n`);
  process.exitCode = EXIT.couldNotRun;
}

buildProgram(process.argv[2]).parseAsync().catch(reportFailure);
