import { type Command, InvalidArgumentError } from "commander";
import { checkSource } from "../../checker/check.ts";
import { MAX_PACKET_BYTES } from "../../checker/read.ts";
import { type CheckOptions, contextFor } from "../../node/check.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { readJson, readStart } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { type CommandSpec, EXIT } from "../command.ts";
import { sayJson } from "../json-output.ts";
import { timeArgument } from "../time-argument.ts";

interface Flags {
  registry?: string;
  ledger?: string;
  workspace?: string;
  dryRun?: boolean;
  verifyEvidence?: boolean;
  reserveTtlHours?: number;
  complete?: boolean;
  claimToken?: string;
  release?: boolean;
  force?: boolean;
  asReceiver?: string;
  now?: number;
  json?: boolean;
}

function hoursArgument(text: string): number {
  if (text.trim() !== "" && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError("Give a number of hours, such as 24 or 0.5.");
}

/** An unset shell variable gives one, and must not switch a check off. */
function notEmpty(text: string): string {
  if (text !== "") return text;
  throw new InvalidArgumentError("It is empty.");
}

async function decide(path: string, flags: Flags): Promise<{ decision: string }> {
  let packet: Uint8Array;
  try {
    packet = readStart(path, "the packet", MAX_PACKET_BYTES + 1);
  } catch (error) {
    return refusal([reason("packet_unreadable", messageOf(error))]);
  }
  const { registry } = flags;
  const options = { ...flags, registry: registry && (() => readJson(registry, "the registry")) };
  if (flags.ledger || flags.complete || flags.release) return decideInLedger(packet, options, flags);
  return checkSource(packet, contextFor(options, builtinCrypto, flags.now ?? Date.now()));
}

async function decideInLedger(packet: Uint8Array, options: CheckOptions, flags: Flags) {
  const { Ledger } = await import("../../embedded/ledger.ts");
  const open = async () => {
    if (!flags.ledger) throw new WaybillError("ledger_required", "claims live in a ledger; pass --ledger");
    const { openSequencer } = await import("../../store/open.ts");
    return openSequencer(flags.ledger, { readOnly: flags.dryRun });
  };
  const ledger = new Ledger(open, {
    crypto: builtinCrypto,
    clock: Date.now,
    asOf: flags.now,
    reserveTtlHours: flags.reserveTtlHours,
  });
  try {
    if (flags.complete) return await ledger.complete(packet, flags);
    return await (flags.release ? ledger.release(packet, flags) : ledger.claim(packet, options));
  } finally {
    await ledger.close();
  }
}

async function run(path: string, flags: Flags): Promise<void> {
  try {
    const verdict = await decide(path, flags);
    sayJson(verdict);
    process.exitCode = verdict.decision === "REJECT" ? EXIT.refused : EXIT.done;
  } catch (error) {
    // Under --json the entry point prints the same.
    const code = error instanceof WaybillError ? error.code : "error";
    if (!flags.json) sayJson({ error: { code, message: messageOf(error) } });
    throw error;
  }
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
  summary: "check a packet, and with --ledger claim it; prints the verdict as JSON",
  examples: [
    "waybill check examples/packets/valid.json --registry examples/registry.json --workspace examples/workspace",
    "waybill check packet.json --registry registry.json --workspace . --ledger claims.db",
    "waybill check packet.json --ledger claims.db --complete",
  ],
  define(command) {
    exitAsTheFormatDoes(command);
    command
      .argument("<packet>", "the packet's file")
      .option("--registry <file>", "the agents, their keys and the receiver's policy", notEmpty)
      .option("--workspace <dir>", "the folder that holds the pinned files", notEmpty)
      .option("--ledger <file>", "where claims are kept: *.json, or else SQLite", notEmpty)
      .option("--dry-run", "read the ledger and record nothing")
      .option("--verify-evidence", "open the evidence's files even if the policy does not ask")
      .option("--as-receiver <agent>", "refuse a handoff that is addressed to anybody else")
      .option("--reserve-ttl-hours <hours>", "how long a claim may stay open (default: 24)", hoursArgument)
      .option("--complete", "mark the claim as done")
      .option("--claim-token <token>", "with --complete: the token from the ACCEPT")
      .option("--release", "free the key for another claim")
      .option("--force", "with --release: even within the claim's limit")
      .option("--now <time>", "decide as of this time", timeArgument)
      .action(run);
  },
};
