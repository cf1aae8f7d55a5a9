import type { Answer, Pins } from "../../api/views.ts";
import { cycleFaults } from "../../checker/duplicates.ts";
import type { Conditions } from "../../lifecycle/history.ts";
import type { Handoff } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isFalsy, type JsonObject } from "../../protocol/values.ts";
import { sponsorFault } from "../commit/grants.ts";
import { closedDependency, unmerged } from "../core/attempts.ts";
import { type Caller, type Draft, requestRule, StaleCheck } from "../core/draft.ts";
import { type FileContent, keepFile } from "../core/files.ts";
import { INDEX } from "../core/indexes.ts";
import { journal, maySee, refuse, stillKept, unchangedAnswer } from "../core/journal.ts";
import { isCancelled, isClosed, isVerified, packetBlob, type Terms } from "../core/operation.ts";
import {
  cancelledFault,
  notPermitted,
  restoreFault,
  restoreMark,
  revokedFault,
  tokenFault,
} from "../core/rights.ts";

/** A packet that has passed every check that needs no lock. */
export interface Consignment {
  caller: Caller;
  handoff: Handoff;
  terms: Terms;
  traceparent: string | undefined;
  sentByAgent: boolean;
  /** As the packet states it. */
  restoredAt: string | undefined;
  /** See `Operation`. */
  addresses: Pins;
  packet: Uint8Array;
  /** Its attachments, by their keys in the ledger. */
  blobs: [string, FileContent][];
  /** The parent's packet that it was found to lie within, and the token that holds the parent. */
  parent: { packetSha256: string; tokenSha256: string | undefined } | undefined;
}

export const deliver = requestRule((draft, consignment: Consignment): Answer => {
  const { caller, handoff, terms } = consignment;
  const { idempotency_key: key, from, to } = handoff;
  const existing = draft.get("operation", key);
  const deny = (...faults: Reason[]) =>
    refuse(draft, { kind: "send", actor: caller.name, subject: { key, from, to, terms } }, ...faults);
  if (existing?.terms?.packetSha256 === terms.packetSha256)
    return isCancelled(existing) ? deny(cancelledFault(existing)) : unchangedAnswer(existing);

  // A claim with no operation came from another ledger, and only the packet that it was made for continues it.
  const claim = draft.claim(key);
  const isContinued = claim?.state === "RESERVED" && claim.packet_sha256 === terms.packetSha256;
  const isFree =
    !existing &&
    !isAwaitedOfAnother(draft, caller, key) &&
    (!claim || ((isContinued || claim.state === "RELEASED") && isFalsy(claim.effects)));
  const faults = isFree
    ? consignmentFaults(draft, consignment)
    : [reason("key_in_use", `other content was sent under ${key}`)];
  if (faults.length > 0) return deny(...faults);

  return recordDelivery(draft, consignment, { isContinued });
});

/** Stores new work. `isContinued` says that its receiver holds it already, and `details` go into its receipt. */
export function recordDelivery(
  draft: Draft,
  consignment: Consignment,
  { isContinued = false, details }: { isContinued?: boolean; details?: JsonObject },
): Answer {
  const { caller, handoff, terms, traceparent, sentByAgent } = consignment;
  const { idempotency_key: key, from, to } = handoff;
  keepFiles(draft, consignment);
  return journal(
    draft,
    {
      key,
      from,
      to,
      terms,
      traceparent,
      sentByAgent: sentByAgent || undefined,
      revision: 0,
      startsAfter: isContinued ? undefined : unmerged(draft, terms.dependsOn),
      addresses: consignment.addresses,
      claimedUnder: isContinued ? caller.registryVersion : undefined,
    },
    {
      kind: "send",
      decision: "delivered",
      actor: caller.name,
      events: [
        {
          event: "delegated",
          handoff_id: terms.id,
          actor: from,
          expected_artifact: terms.expected,
          trace_id: terms.traceId,
        },
        ...(isContinued ? [{ event: "accepted", actor: to } as const] : []),
      ],
      conditions: conditionsOf(draft, terms),
      details: {
        ...details,
        parent: terms.parent,
        grant: terms.grant,
        depends_on: terms.dependsOn.length > 0 ? terms.dependsOn : undefined,
      },
    },
  );
}

/** Work that waits for a key not yet sent must not be freed by whatever an agent chooses to put under it. */
export function isAwaitedOfAnother(draft: Draft, caller: Caller, key: string): boolean {
  const isOfAnother = (dependant: string) => draft.get("operation", dependant)?.from !== caller.name;
  return !caller.isHuman && draft.find(INDEX.dependantsOf(key)).some(isOfAnother);
}

export function keepFiles(draft: Draft, { terms, packet, blobs }: Consignment): void {
  draft.putBlob(packetBlob(terms.packetSha256), packet);
  for (const [key, content] of blobs) keepFile(draft, key, content);
}

export function conditionsOf(draft: Draft, { limits, expiresAt, dependsOn, ticketless }: Terms): Conditions {
  // Work with no ticket ends by itself when it expires, so that is no trouble for anybody.
  return {
    limits,
    expires_at: ticketless ? undefined : expiresAt,
    dependency_cancelled: closedDependency(draft, dependsOn),
  };
}

export function consignmentFaults(draft: Draft, consignment: Consignment): Reason[] {
  const waitsFor = (key: string) => {
    const operation = draft.get("operation", key);
    return operation && !isVerified(operation) ? operation.terms?.dependsOn : undefined;
  };
  const fault =
    restoreFault(restoreMark(draft.control), consignment.restoredAt, "the packet", "handoff.waybill") ??
    senderFault(draft, consignment);
  return fault ? [fault] : cycleFaults(consignment.handoff, waitsFor);
}

/** A person may bring anybody's signed packet. An agent brings its own, under a handoff that it holds. */
function senderFault(draft: Draft, { caller, handoff, terms, parent }: Consignment): Reason | undefined {
  if (!caller.isHuman && caller.name !== handoff.from)
    return notPermitted("its sender or a person", "deliver a packet");
  if (terms.grant !== undefined)
    return sponsorFault(draft, terms.grant, { isNew: !draft.get("operation", handoff.idempotency_key) });
  if (terms.parent === undefined || !parent) {
    return caller.isHuman
      ? undefined
      : reason("parent_required", `${caller.name} is an agent, and named no parent`);
  }
  const held = draft.get("operation", terms.parent);
  if (held?.terms?.packetSha256 !== parent.packetSha256) throw new StaleCheck();
  if (held.terms.grant !== undefined)
    return reason("exceeds_grant", "work that was started under a grant cannot be passed on");
  if (held.to !== handoff.from) return notPermitted(`its receiver, ${held.to},`, `pass on ${held.key}`);
  if (isVerified(held) || isClosed(held)) return reason("operation_ended", `${held.key} has ended`);
  return tokenFault(held, draft.claim(held.key), parent.tokenSha256) ?? revokedFault(draft, held);
}

/** Receipts a refusal that was reached before the lock, so that the chain holds every decision. */
export const refuseRequest = requestRule(
  (draft, request: { caller: Caller; kind: string; key?: string | undefined; reasons: Reason[] }) => {
    const { caller, kind, key, reasons } = request;
    const operation = key === undefined ? undefined : draft.get("operation", key);
    return {
      ...refuse(
        draft,
        { kind, actor: caller.name, subject: key === undefined ? undefined : { key } },
        ...reasons,
      ),
      ...(operation && maySee(operation, caller) && stillKept(operation)),
    };
  },
);
