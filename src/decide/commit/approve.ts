import type { Answer } from "../../api/views.ts";
import { expiryFault } from "../../checker/approvals.ts";
import type { Approval } from "../../protocol/packet.ts";
import { reason } from "../../protocol/reasons.ts";
import { formatTime, SECOND } from "../../protocol/time.ts";
import { distinct, own } from "../../protocol/values.ts";
import { verified } from "../core/attempts.ts";
import { type Caller, type Draft, requestRule } from "../core/draft.ts";
import { about, type Deny, journal, unchangedAnswer } from "../core/journal.ts";
import {
  type Effect,
  type GivenApproval,
  isCancelled,
  type Operation,
  principalOf,
  stageOf,
} from "../core/operation.ts";
import { cancelledFault, notPermitted, restoreFault } from "../core/rights.ts";
import { retried } from "../core/stages.ts";
import { type Endorsement, pinsHold } from "./authorise.ts";

/** The action that an approval names when it confirms a reported outcome rather than allows an effect. */
export const OUTCOME = "waybill:outcome";

const MAX_APPROVALS = 200;
/** The broker that takes an approval commits at once. Any other does if that one has not by then. */
const HANDOVER = 5 * SECOND;

/** `digests` adds approvals that lie in the packet itself. */
export function withApprovalsVoided(operation: Operation, digests: readonly string[] = []): Operation {
  const voided = distinct([
    ...(operation.voided ?? []),
    ...(operation.approvals ?? []).map(({ digest }) => digest),
    ...digests,
  ]);
  return { ...operation, approvals: undefined, voided, revision: operation.revision + 1 };
}

export const pinsWholly = ({ params }: Approval, { pins }: Effect) =>
  Object.entries(pins).every(([name, value]) => own(params, name) === value);

/** An approval of exactly this effect ends with it, so that nothing which was refused lands later on that approval. */
export function withApprovalsOfVoided(operation: Operation, effect: Effect): Operation {
  const isOfIt = ({ approval }: GivenApproval) => pinsWholly(approval, effect);
  const lapsed = operation.approvals?.filter(isOfIt) ?? [];
  if (lapsed.length === 0) return operation;
  const others = operation.approvals?.filter((given) => !isOfIt(given));
  return {
    ...withApprovalsVoided({ ...operation, approvals: lapsed }),
    approvals: others?.length ? others : undefined,
  };
}

export function receiptedApproval(approval: Approval) {
  const { action, approver, expires_at, params, kid, sig } = approval;
  return {
    action,
    approver,
    expires_at,
    params,
    kid,
    sig,
    webauthn: "webauthn" in approval ? approval.webauthn : undefined,
  };
}

export interface ApprovalRequest {
  caller: Caller;
  key: string;
  endorsement: Endorsement;
  /** Given on reading a staged proposal, so it stands only if that is still the one staged. */
  reviewed: boolean;
}

export const approve = requestRule((draft, { caller, key, endorsement, reviewed }: ApprovalRequest) =>
  about(draft, { kind: "approval", key, caller }, (operation, deny) => {
    const { approval, digest, faults } = endorsement;
    const { terms, approvals = [] } = operation;
    if (!caller.isHuman && caller.name !== approval.approver)
      return deny(notPermitted("its approver or a person", "hand in an approval"));
    const expired = expiryFault(approval, draft.now);
    // Whoever holds it could hand it in again once the clock has stepped back.
    if (expired && faults.every(({ code }) => code === expired.code))
      draft.put("operation", key, { ...operation, voided: distinct([...(operation.voided ?? []), digest]) });
    if (faults.length > 0) return deny(...faults);
    if (expired) return deny(expired);
    const outdated = restoreFault(draft, "the approval", "params", own(approval.params, "restored_at"));
    if (outdated) return deny(outdated);
    if (isCancelled(operation)) return deny(cancelledFault(operation));
    if (approvals.some((given) => given.digest === digest)) return unchangedAnswer(operation);
    if (operation.voided?.includes(digest))
      return deny(reason("approval_duplicate", "this approval was voided"));
    const given = {
      ...operation,
      approvals: [...approvals, { approval, digest }],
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
      (reviewed && !(stage && pinsHold(approval, { ...stage.pins, packet_sha256: terms.packetSha256 })))
    ) {
      return deny(reason("proposal_changed", `${key} changed after it was read`));
    }
    if (approvals.length >= MAX_APPROVALS)
      return deny(reason("limit_exceeded", `a handoff holds at most ${MAX_APPROVALS} approvals`));
    return journal(draft, retried(given, draft.now + HANDOVER), {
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
  const { operation: ended, entry } = verified(draft, operation, approval.approver);
  return journal(draft, ended, {
    ...entry,
    kind: "verification",
    decision: "verified",
    actor: approval.approver,
    details: { approval: receiptedApproval(approval), no_change: review.noChange },
  });
}
