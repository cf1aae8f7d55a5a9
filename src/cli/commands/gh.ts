import { Command } from "commander";
import { printable, printableLines } from "../../protocol/printable.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { connect } from "../connect.ts";
import { defineCi } from "../forge/ci.ts";
import { defineIssue } from "../forge/issue.ts";
import { definePullRequest } from "../forge/pr.ts";
import { GH, remark } from "../forge/session.ts";
import { say } from "../output.ts";

function ghProgram(): Command {
  const gh = new Command("gh").configureOutput({ outputError: (text, write) => write(printableLines(text)) });
  definePullRequest(gh.command("pr"), GH);
  defineIssue(gh.command("issue"), GH);
  defineCi(gh.command("run"), GH);
  return gh;
}

function describeOffer(gh: Command): string {
  const groups = gh.commands.map(
    (group) => `  gh ${group.name()} ${group.commands.map((each) => each.name()).join("|")}`,
  );
  return [
    "This gh is Waybill's. It needs no login, reaches only this repository, and offers:",
    ...groups,
    "Add --help to one for its flags. gh pr view --comments has the reviews and the comments on lines too.",
    "For anything else, ask the person.",
  ].join("\n");
}

const within = (parent: Command | undefined, name = "") =>
  parent?.commands.find((each) => [each.name(), ...each.aliases()].includes(name));

async function run(given: string[]): Promise<void> {
  // Gh takes the repository before the command too.
  const words = /^(-R|--repo)$/.test(given[0] ?? "") ? [...given.slice(2), ...given.slice(0, 2)] : given;
  const gh = ghProgram();
  const group = within(gh, words[0]);
  if (within(group, words[1])) return void (await gh.parseAsync(words, { from: "user" }));
  const asked = words.slice(0, 2).join(" ");
  if (asked === "auth status") await connect({}, "agent", "human").call("whoami", {});
  if (asked === "auth status" || /^(|help|-h|--help|version|--version)$/.test(words[group ? 1 : 0] ?? ""))
    return say(describeOffer(gh));
  remark(printable(`gh ${asked} is not offered here.`), describeOffer(gh));
  process.exitCode = EXIT.couldNotRun;
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "run the pr, issue and ci commands with the names and exit codes of gh",
  examples: ["waybill gh issue view 12"],
  define(command) {
    command
      .argument("[words...]", "the arguments that you would give to gh")
      .allowUnknownOption()
      .passThroughOptions()
      .action(run);
  },
};
