import { checkSource } from "../checker/check.ts";
import { MAX_PACKET_BYTES } from "../checker/read.ts";
import { type CheckOptions, contextFor } from "../node/check.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { readJson, readStart } from "../node/files.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { reason, refusal } from "../protocol/reasons.ts";
import { EXIT } from "./command.ts";
import { sayJson } from "./json-output.ts";

export interface CheckFlags {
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

async function decide(path: string, flags: CheckFlags): Promise<{ decision: string }> {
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

async function decideInLedger(packet: Uint8Array, options: CheckOptions, flags: CheckFlags) {
  const { Ledger } = await import("../embedded/ledger.ts");
  const open = async () => {
    if (!flags.ledger) throw new WaybillError("ledger_required", "claims live in a ledger; pass --ledger");
    const { openSequencer } = await import("../store/open.ts");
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

export async function checkPacket(path: string, flags: CheckFlags): Promise<void> {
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
