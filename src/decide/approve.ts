import { GIT_PUSH } from "../api/roster.ts";
import type { Answer } from "../api/views.ts";
import { expiryFault } from "../checker/approvals.ts";
import type { Approval } from "../protocol/packet.ts";
import { reason } from "../protocol/reasons.ts";
import { formatTime, SECOND } from "../protocol/time.ts";
import { distinct, own } from "../protocol/values.ts";
import { unjudged, verified } from "./attempts.ts";
import { type Endorsement, pinsHold } from "./authorise.ts";
import { type Caller, type Draft, requestRule, StaleCheck } from "./draft.ts";
import { effectOnly } from "./effect.ts";
import { about, type Deny, journal, unchangedAnswer } from "./journal.ts";
import { isCancelled, type Operation, principalOf, stageOf } from "./operation.ts";
import { cancelledFault, notPermitted, unresolvedFault } from "./rights.ts";
import { retried, unstaged } from "./staging.ts";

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
    if (faults.length > 0) return deny(...faults);
    const expired = expiryFault(approval, draft.now);
    if (expired) return deny(expired);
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
      actor: caller.name,
      details: { approval: receiptedApproval(approval), waited_ms: stage && draft.now - stage.since },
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

export interface Denial {
  caller: Caller;
  key: string;
  /** Whether the caller is the sender or one of the receiver's approvers. */
  mayReview: boolean;
  text: string;
  textSha256: string;
  /** Deny only this commit, if it is given. */
  commit: string | undefined;
  /** The approvals inside the packet at this revision, which a denial overrules like any others. */
  embedded: { revision: number; digests: string[] };
}

/** Sends the work back. The claim stays; the text goes to the agent, and only its digest into the chain. */
export const deny = requestRule((draft, denial: Denial) =>
  about(draft, { kind: "review", key: denial.key, caller: denial.caller }, (operation, refuse) => {
    const { caller, key, text, commit } = denial;
    const { stages, review } = operation;
    if (operation.revision !== denial.embedded.revision) throw new StaleCheck();
    if (!denial.mayReview) return refuse(notPermitted("the sender or an approver", "deny it"));
    if (!stages && !review) return refuse(reason("nothing_to_review", `nothing is waiting under ${key}`));
    if (commit !== undefined && !stages?.some(({ pins }) => pins.commit === commit)) {
      return refuse(reason("proposal_changed", `${commit} is not what is staged under ${key}`));
    }
    const unresolved = unresolvedFault(draft.claim(key));
    if (unresolved) return refuse(unresolved);
    const reasons = [reason("approval_denied", `${caller.name} sent it back`)];
    // A new push brings what follows it along. With none to make, the agent must hear what to propose.
    const request = stages?.some(({ type }) => type === GIT_PUSH) ? undefined : stages?.[0];
    return journal(
      draft,
      withApprovalsVoided(
        unjudged(unstaged(draft, { ...operation, wasDenied: true })),
        denial.embedded.digests,
      ),
      {
        kind: "review",
        decision: "sent_back",
        actor: caller.name,
        reasons,
        events:
          review && !review.noChange
            ? [{ event: "outcome_failed", reason: "denied" }]
            : [{ event: "progress", reason: "denied" }],
        notice: { kind: "denied", by: caller.name, text, reasons, effect: request && effectOnly(request) },
        details: {
          text_sha256: denial.textSha256,
          effects: stages?.map(({ action, type, pins }) => ({ ...pins, action, type })),
        },
      },
    );
  }),
);
