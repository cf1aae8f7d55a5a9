import { type StartOptions, startHandoff } from "../../client/grants.ts";
import { finishRefused } from "../answers.ts";
import { wholeNumber } from "../arguments.ts";
import { finishClaim } from "../claim-text.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, connect } from "../connect.ts";
import { collectPaths } from "../path-option.ts";

async function start(
  purpose: string,
  options: ConnectionOptions & Omit<StartOptions, "purpose">,
): Promise<void> {
  const client = connect(options, "agent");
  const answer = await startHandoff(client, { ...options, purpose });
  if (answer.decision === "REJECT")
    finishRefused(options, answer, { agent: client.identity.name || undefined, isNew: true });
  else finishClaim(options, answer);
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "begin work of your own in this checkout, within a person's grant",
  examples: ['waybill start "Fix the typos in the guide"'],
  define(command) {
    command
      .argument("<purpose>")
      .option(
        "--branch <name>",
        "the branch to work on (default: the one that is checked out if the grant covers it, else a new one)",
      )
      .option(
        "--paths <glob>",
        "limit the work to these paths, which must be within the grant's; can be repeated",
        collectPaths,
      )
      .option("--pushes <n>", "allow up to this many pushes (default: 1)", wholeNumber(1, 100))
      .option("--key <key>", "a name for the work, which appears in every receipt (default: a random one)")
      .option("--grant <id>", "the grant to work under (default: the first that fits)")
      .option("--clone <dir>", "make a new clone, instead of using this checkout");
    addBrokerOptions(command).action(start);
  },
};
