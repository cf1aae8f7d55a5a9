import type { Answer } from "../api/views.ts";
import { cycleFaults } from "../checker/duplicates.ts";
import type { Conditions } from "../lifecycle/history.ts";
import type { Handoff } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { isFalsy } from "../protocol/values.ts";
import { closedDependency } from "./attempts.ts";
import { type Caller, type Draft, requestRule, StaleCheck } from "./draft.ts";
import { sponsorFault } from "./grants.ts";
import { INDEX } from "./indexes.ts";
import { journal, refuse, unchangedAnswer } from "./journal.ts";
import { isClosed, isVerified, packetBlob, type Terms } from "./operation.ts";
import { notPermitted, revokedFault, tokenFault } from "./rights.ts";

/** A packet that has passed every check that needs no lock. */
export interface Consignment {
  caller: Caller;
  handoff: Handoff;
  terms: Terms;
  traceparent: string | undefined;
  sentByAgent: boolean;
  packet: Uint8Array;
  /** Its attachments, by their keys in the ledger. */
  blobs: [string, Uint8Array][];
  /** The parent's packet that it was found to lie within, and the token that holds the parent. */
  parent: { packetSha256: string; tokenSha256: string | undefined } | undefined;
}

export const deliver = requestRule((draft, consignment: Consignment): Answer => {
  const { caller, handoff, terms } = consignment;
  const { idempotency_key: key, from, to } = handoff;
  const existing = draft.get("operation", key);
  if (existing?.terms?.packetSha256 === terms.packetSha256) return unchangedAnswer(existing);

  // A claim with no operation came from another ledger, and only the packet that it was made for continues it.
  const claim = draft.claim(key);
  const isContinued = claim?.state === "RESERVED" && claim.packet_sha256 === terms.packetSha256;
  const isFree =
    !existing &&
    !isAwaitedOfAnother(draft, consignment) &&
    (!claim || ((isContinued || claim.state === "RELEASED") && isFalsy(claim.effects)));
  const faults = isFree
    ? consignmentFaults(draft, consignment)
    : [reason("key_in_use", `other content was sent under ${key}`)];
  if (faults.length > 0)
    return refuse(draft, { kind: "send", actor: caller.name, subject: { key, from, to, terms } }, ...faults);

  keepFiles(draft, consignment);
  const { traceparent, sentByAgent } = consignment;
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
        parent: terms.parent,
        grant: terms.grant,
        depends_on: terms.dependsOn.length > 0 ? terms.dependsOn : undefined,
      },
    },
  );
});

/** Work that waits for a key not yet sent must not be freed by whatever an agent chooses to put under it. */
function isAwaitedOfAnother(draft: Draft, { caller, handoff }: Consignment): boolean {
  const isOfAnother = (key: string) => draft.get("operation", key)?.from !== handoff.from;
  return !caller.isHuman && draft.find(INDEX.dependantsOf(handoff.idempotency_key)).some(isOfAnother);
}

export function keepFiles(draft: Draft, { terms, packet, blobs }: Consignment): void {
  draft.putBlob(packetBlob(terms.packetSha256), packet);
  for (const [key, bytes] of blobs) draft.putBlob(key, bytes);
}

export function conditionsOf(draft: Draft, { limits, expiresAt, dependsOn }: Terms): Conditions {
  return { limits, expires_at: expiresAt, dependency_cancelled: closedDependency(draft, dependsOn) };
}

export function consignmentFaults(draft: Draft, consignment: Consignment): Reason[] {
  const waitsFor = (key: string) => {
    const operation = draft.get("operation", key);
    return operation && !isVerified(operation) ? operation.terms?.dependsOn : undefined;
  };
  const fault = senderFault(draft, consignment);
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
  (
    draft,
    {
      caller,
      kind,
      key,
      reasons,
    }: { caller: Caller; kind: string; key?: string | undefined; reasons: Reason[] },
  ) =>
    refuse(draft, { kind, actor: caller.name, subject: key === undefined ? undefined : { key } }, ...reasons),
);
