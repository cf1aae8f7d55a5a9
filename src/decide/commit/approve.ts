import { isRoutineParam } from "../../api/routine.ts";
import type { Answer } from "../../api/views.ts";
import { expiryFault } from "../../checker/approvals.ts";
import type { Approval, Handoff } from "../../protocol/packet.ts";
import type { Reason } from "../../protocol/reasons.ts";
import { reason } from "../../protocol/reasons.ts";
import type { Registry } from "../../protocol/registry.ts";
import { formatTime, SECOND } from "../../protocol/time.ts";
import { distinct, own } from "../../protocol/values.ts";
import { checkGrantWithin } from "../admin/grants.ts";
import { verified } from "../core/attempts.ts";
import { type Caller, type Draft, requestRule } from "../core/draft.ts";
import { about, type Deny, journal, unchangedAnswer } from "../core/journal.ts";
import { type GivenApproval, isCancelled, type Operation, principalOf, stageOf } from "../core/operation.ts";
import { cancelledFault, childSendFault, notPermitted } from "../core/rights.ts";
import { retried } from "../core/stages.ts";
import {
  approverFaults,
  approversFor,
  OUTCOME,
  outsiderFault,
  pinsHold,
  pinsWholly,
  receiptedApproval,
  subjectOf,
  withDigest,
} from "./approvals.ts";
import type { BrokerFacts } from "./facts.ts";
import { endSuspension } from "./unreviewed.ts";

const MAX_APPROVALS = 200;
/** The broker that takes an approval commits at once. Any other does if that one has not by then. */
const HANDOVER = 5 * SECOND;

/** The sender, an operator, or one of the receiver's approvers, and never the receiver. */
export function mayReview(registry: Registry, caller: Caller, operation: Operation): boolean {
  const { to } = operation;
  const approvers = approversFor(registry, to, [registry.policyFor(to)]);
  return (
    caller.name !== to &&
    (caller.name === principalOf(operation) || caller.isOperator || approvers.includes(caller.name))
  );
}

/** An approval that is being handed in. It is refused now if it could count for none of the actions that it names. */
export function checkApproval(
  facts: BrokerFacts,
  operation: Operation,
  handoff: Handoff | undefined,
  approval: Approval,
): GivenApproval & { faults: Reason[]; isByPerson: boolean } {
  const ofTargets = (handoff?.planned_actions ?? [])
    .filter(({ name, tool }) => [name, tool].includes(approval.action))
    .map(({ tool, params }) =>
      outsiderFault(approval.approver, facts.kinds.get(tool)?.approvers?.(params ?? {})),
    );
  const faults = approverFaults(facts, operation, approval);
  if (faults.length === 0 && ofTargets[0] && ofTargets.every(Boolean)) faults.push(ofTargets[0]);
  const isByPerson = facts.registry.agents.get(approval.approver)?.isHuman === true;
  const subject = subjectOf(operation);
  const type =
    operation.terms?.effects.find(({ action }) => action === approval.action)?.type ?? approval.action;
  const isGranting = faults.length === 0 && Object.keys(approval.params ?? {}).some(isRoutineParam);
  const granted = isGranting ? checkGrantWithin(facts, { approval, subject, type }) : { faults };
  return { ...withDigest(facts.crypto, approval, subject), ...granted, isByPerson };
}

export interface ApprovalRequest {
  caller: Caller;
  key: string;
  checked: ReturnType<typeof checkApproval>;
  /** Given on reading a staged proposal, so it stands only if that is still the one staged. */
  reviewed: boolean;
}

export const approve = requestRule((draft, { caller, key, checked, reviewed }: ApprovalRequest) =>
  about(draft, { kind: "approval", key, caller }, (operation, deny) => {
    const { approval, digest, grant, faults } = checked;
    const { terms, approvals = [] } = operation;
    if (!caller.isHuman && caller.name !== approval.approver)
      return deny(notPermitted("its approver or a person", "hand in an approval"));
    const expired = expiryFault(approval, draft.now);
    // Whoever holds it could hand it in again once the clock has stepped back.
    if (expired && faults.every(({ code }) => code === expired.code))
      draft.put("operation", key, { ...operation, voided: distinct([...(operation.voided ?? []), digest]) });
    if (faults.length > 0) return deny(...faults);
    if (expired) return deny(expired);
    if (isCancelled(operation)) return deny(cancelledFault(operation));
    if (approvals.some((given) => given.digest === digest)) return unchangedAnswer(operation);
    if (operation.voided?.includes(digest))
      return deny(reason("approval_duplicate", "this approval has been withdrawn, or has lapsed"));
    // A person has looked at what the agent did, which an approval that is given up front does not show.
    const lookedAt = operation.stages?.find(
      ({ action, type, pins }) =>
        checked.isByPerson && [action, type].includes(approval.action) && pinsWholly(approval, pins),
    );
    const given = {
      ...operation,
      approvals: [...approvals, { approval, digest, reviewed: lookedAt?.fingerprint, grant }],
      revision: operation.revision + 1,
    };
    if (approval.action === OUTCOME) return confirmOutcome(draft, given, approval, deny);

    if (!terms?.effects.some(({ action, type }) => action === approval.action || type === approval.action)) {
      return deny(reason("effect_not_planned", `${key} plans no effect called ${approval.action}`));
    }
    if (terms.expiresAt <= draft.now)
      return deny(reason("handoff_expired", `${key} expired at ${formatTime(terms.expiresAt)}`));
    const stage = stageOf(operation, approval.action);
    const isOfThisPacket =
      (own(approval.params, "packet_sha256") ?? terms.packetSha256) === terms.packetSha256;
    if (
      !isOfThisPacket ||
      (grant && !lookedAt) ||
      (reviewed && !(stage && pinsHold(approval, { ...stage.pins, packet_sha256: terms.packetSha256 })))
    ) {
      return deny(reason("proposal_changed", `${key} changed after it was read`));
    }
    if (approvals.length >= MAX_APPROVALS)
      return deny(reason("limit_exceeded", `a handoff holds at most ${MAX_APPROVALS} approvals`));
    if (lookedAt) endSuspension(draft, operation, lookedAt);
    const wasDenied =
      lookedAt && lookedAt.type === terms.effects[0]?.type && terms.ticketless
        ? undefined
        : operation.wasDenied;
    return journal(draft, retried({ ...given, wasDenied }, draft.now + HANDOVER), {
      kind: "approval",
      decision: "approval_accepted",
      actor: approval.approver,
      details: {
        approval: receiptedApproval(approval),
        handed_in_by: caller.name === approval.approver ? undefined : caller.name,
        waited_ms: stage && draft.now - stage.since,
      },
    });
  }),
);

function confirmOutcome(draft: Draft, operation: Operation, approval: Approval, deny: Deny): Answer {
  const { review, key } = operation;
  const from = principalOf(operation);
  if (!review) return deny(reason("nothing_to_review", `${key} has no outcome waiting for review`));
  if (own(approval.params, "completion") !== String(review.completion)) {
    return deny(reason("proposal_changed", `${key} was completed again after it was read`));
  }
  if (review.noChange && approval.approver !== from) {
    return deny(notPermitted(`the sender, ${from},`, "confirm that nothing needed doing"));
  }
  const unsettled = childSendFault(draft, key);
  if (unsettled) return deny(unsettled);
  const { operation: ended, entry } = verified(draft, operation, approval.approver);
  return journal(draft, ended, {
    ...entry,
    kind: "verification",
    decision: "verified",
    actor: approval.approver,
    details: { approval: receiptedApproval(approval), no_change: review.noChange },
  });
}
