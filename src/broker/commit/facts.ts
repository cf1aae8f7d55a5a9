// Reads what the rules need to know, and runs their slow parts in slices. Nothing is decided here.

import { readPacket, type UncheckedPacket } from "../../checker/read.ts";
import type { BrokerFacts, SourceFacts, StoredHandoff } from "../../decide/commit/facts.ts";
import { MAX_GENERATIONS } from "../../decide/commit/plan.ts";
import { withRepeats } from "../../decide/commit/ticketless.ts";
import { type Operation, packetBlob, type Terms } from "../../decide/core/operation.ts";
import type { Grant } from "../../decide/core/records.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { inTurns } from "../../node/give-way.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Handoff } from "../../protocol/packet.ts";
import type { Reason } from "../../protocol/reasons.ts";
import { OutOfSteps, type Sliced, tooSlow } from "../../protocol/steps.ts";
import type { Broker } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { entriesIn } from "../queries/paging.ts";

export function factsOf(
  { home, ledger, crypto, connectors }: Broker,
  { registry, restoredAt }: Membership,
): BrokerFacts {
  return { broker: home.settings.broker, now: ledger.now(), crypto, registry, kinds: connectors, restoredAt };
}

export async function packetBytes({ ledger }: Broker, { packetSha256 }: Terms): Promise<Uint8Array> {
  const bytes = await ledger.blob(packetBlob(packetSha256));
  if (!bytes) throw new WaybillError("ledger_corrupt", `the ledger has lost packet ${packetSha256}`);
  return bytes;
}

async function loadPacket(broker: Broker, terms: Terms): Promise<UncheckedPacket> {
  const read = readPacket(await packetBytes(broker, terms));
  if ("packet" in read) return read.packet;
  throw new WaybillError(
    "ledger_corrupt",
    `stored packet ${terms.packetSha256} is damaged: ${read.fault.message}`,
  );
}

/** As it was signed, without defaults, and with any repeats spelt out. It passed the checks when it was stored. */
export async function loadHandoff(broker: Broker, terms: Terms): Promise<Handoff> {
  return withRepeats((await loadPacket(broker, terms)).handoff as unknown as Handoff, terms);
}

/** Undefined for work that has no packet. */
export async function loadStored(
  broker: Broker,
  operation: Operation | undefined,
): Promise<StoredHandoff | undefined> {
  const terms = operation?.terms;
  return terms && { operation, terms, packet: await loadPacket(broker, terms) };
}

export async function loadSources(
  broker: Broker,
  { parent, grant }: Pick<Terms, "parent" | "grant">,
): Promise<SourceFacts> {
  const ancestors: StoredHandoff[] = [];
  for (let key = parent; key !== undefined && ancestors.length <= MAX_GENERATIONS; ) {
    const stored = await loadStored(broker, await broker.ledger.get("operation", key));
    if (stored) ancestors.push(stored);
    key = stored?.terms.parent;
  }
  return { ancestors, grant: grant === undefined ? undefined : await broker.ledger.get("grant", grant) };
}

export async function grantsIn({ ledger }: Broker, range: TermRange): Promise<Grant[]> {
  const ids: string[] = [];
  for await (const { key } of entriesIn(ledger, [range], 100)) ids.push(key);
  return (await ledger.getMany("grant", ids)).filter((grant) => grant !== undefined);
}

/** Other requests are served between the slices. */
export async function inSlices<T>(rule: Sliced<T>): Promise<T | { faults: Reason[] }> {
  try {
    return await inTurns(rule);
  } catch (error) {
    if (error instanceof OutOfSteps) return { faults: [tooSlow("matching the paths of the push")] };
    throw error;
  }
}
