import { type Command, InvalidArgumentError } from "commander";
import { checkPacket } from "../check-packet.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { sayJson } from "../json-output.ts";
import { timeArgument } from "../time-argument.ts";

function hoursArgument(text: string): number {
  if (text.trim() !== "" && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError("Give a number of hours, such as 24 or 0.5.");
}

/** An unset shell variable gives one, and must not switch a check off. */
function notEmpty(text: string): string {
  if (text !== "") return text;
  throw new InvalidArgumentError("It is empty.");
}

function exitAsTheFormatDoes(command: Command): void {
  command.exitOverride(({ exitCode, message }) => {
    if (exitCode === 0) return;
    sayJson({ error: { code: "usage", message: message.replace(/^error: /, "") } });
    process.exit(EXIT.refused);
  });
}

export const spec: CommandSpec = {
  group: "offline",
  summary: "check a signed handoff, or claim it in a ledger, and print the verdict as JSON",
  examples: [
    "waybill check examples/packets/valid.json --registry examples/registry.json --workspace examples/workspace",
    "waybill check packet.json --registry registry.json --workspace . --ledger claims.db",
    "waybill check packet.json --ledger claims.db --complete",
  ],
  define(command) {
    exitAsTheFormatDoes(command);
    command
      .argument("<packet>", "the packet's file")
      .option("--registry <file>", "a file with the agents, their keys and the receiver's policy", notEmpty)
      .option("--workspace <dir>", "the folder that holds the files which the packet names", notEmpty)
      .option(
        "--ledger <file>",
        "claim the handoff in this ledger: a *.json file, or SQLite for any other name",
        notEmpty,
      )
      .option("--dry-run", "read the ledger and record nothing")
      .option("--verify-evidence", "open the evidence's files even if the policy does not ask")
      .option("--as-receiver <agent>", "refuse a handoff that is addressed to anybody else")
      .option("--reserve-ttl-hours <hours>", "how long a claim may stay open (default: 24)", hoursArgument)
      .option("--complete", "mark the claim as done")
      .option(
        "--claim-token <token>",
        "with --complete: the claim token that was printed when the packet was accepted",
      )
      .option("--release", "free the key for another claim")
      .option("--force", "with --release: release it even if the claim has not run out of time")
      .option("--now <time>", "decide as of this time", timeArgument)
      .action(checkPacket);
  },
};
