// The barrier. One transaction tests all that may have changed since the checks, and only it records an intent.
import type { EffectAnswer } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { own } from "../../protocol/values.ts";
import { assertRegistryVersion, type Draft, rule, StaleCheck } from "../core/draft.ts";
import { type Asked, describe, isRepeatOf } from "../core/effect.ts";
import { journal, refuse, stillKept, wordsIn } from "../core/journal.ts";
import {
  type Intent,
  type Operation,
  type Payload,
  type Proposal,
  type Stage,
  stageOf,
  unjudged,
} from "../core/operation.ts";
import { holdFault, revokedFault, tokenFault, unresolvedFault } from "../core/rights.ts";
import { followersDue, unstaged, withStage } from "../core/stages.ts";
import { noteSend } from "../core/trail.ts";
import { receiptedApproval, withApprovalsVoided } from "./approvals.ts";
import { type Authorisation, authorise } from "./authorise.ts";
import { reserveAction } from "./family.ts";
import { countUse, signerOf, sponsorFault } from "./grants.ts";
import type { CheckedProposal, SoundProposal } from "./proposal.ts";
import { failTry, keep, keptAnswer, type Wait, waitBefore } from "./stage.ts";
import { trailFault } from "./trail.ts";

/** Who asks: the claim's holder, the broker taking up a stage, or the broker proposing an effect that follows another. */
export type Origin =
  | { tokenSha256: string; asked: Asked; reviewSecrets?: boolean | undefined }
  | { stage: Stage }
  | { follower: string };

export interface Admission {
  key: string;
  origin: Origin;
  /** What the checks outside the lock were made against, and what they found. */
  registryVersion: number;
  revision: number;
  checked: CheckedProposal;
  /** The abandoned tries that the target was read for, after the inspection. */
  lookedFor: number[];
  /** In the ledger already, for staging. */
  payload?: Payload | undefined;
  limits: { sendMs: number; stagedBytes: number };
}

export type Admitted =
  | EffectAnswer
  /** Go ahead: the intent is durable. */
  | { decision: "INTENDED"; intent: Intent }
  /** It will be staged, once its payload is in the ledger. */
  | { decision: "NEEDS_PAYLOAD" }
  /** This has changed what the checks rest on. */
  | { decision: "CHECK_AGAIN" }
  /** The stage is gone, or another broker has taken it up. */
  | { decision: "SUPERSEDED" };

export const admit = rule((draft, request: Admission): Admitted => {
  const { origin, checked } = request;
  const operation = stillAsChecked(draft, request);
  if (isSuperseded(draft, operation, origin)) return { decision: "SUPERSEDED" };
  const stage = stageMeant(operation, request);

  // These say nothing of the proposal, so they leave whatever is staged as it is.
  const barred = barrierFault(draft, operation, request, stage);
  if (barred && stage && barred.code === "effect_outcome_unknown")
    return keptAnswer(operation.key, stage, draft.nextSeq - 1);
  if (barred) {
    const heading = {
      kind: "effect",
      actor: operation.to,
      subject: operation,
      details: describe(checked.proposal),
    };
    return { ...refuse(draft, heading, barred), ...stillKept(operation) };
  }

  const fail = (...faults: Reason[]) =>
    failTry(draft, operation, { faults, proposal: checked.proposal, stage });
  const ended = endedFault(draft, operation, checked.proposal?.action);
  if (ended) return fail(ended);
  if ("faults" in checked) return failTry(draft, operation, { ...checked, stage });
  if (hasMoved(operation, checked.proposal, stage))
    return lapse(draft, operation, checked, "stage" in origin && origin.stage);
  const reserved = reserveAction(draft, operation, checked, request.lookedFor);
  if ("fault" in reserved) return fail(reserved.fault);
  const astray = trailFault(draft, operation.to, checked.proposal.move);
  if (astray) return fail(astray);

  const { proposal, consent } = checked;
  const placed = withAddressOf(operation, proposal);
  const authorisation = authorise(draft, operation, proposal, consent);
  const wait = waitBefore(draft, operation, checked);
  if ("lacks" in authorisation) {
    if (consent.secret && "asked" in origin && !origin.reviewSecrets && !stage) return fail(consent.secret);
    const lacks = [...authorisation.lacks, ...(wait?.lacks ?? [])];
    return keep(
      draft,
      placed,
      { ...proposal, lacks, awaits: `approval:${authorisation.awaited.join(",")}` },
      request,
    );
  }
  // A follower always goes through a stage, so that a passing fault at its target is tried again.
  const turn: Wait | undefined =
    wait ?? ("follower" in origin ? { lacks: [], awaits: undefined, retryAt: draft.now } : undefined);
  if (turn) return keep(draft, placed, { ...proposal, ...turn }, request);
  return intend(draft, placed, { ...proposal, ...reserved }, { request, stage, ...authorisation });
});

/** Throws if anything that the checks read has changed, so that they are made again. */
function stillAsChecked(draft: Draft, { key, registryVersion, revision, checked }: Admission): Operation {
  assertRegistryVersion(draft, registryVersion);
  const operation = draft.get("operation", key);
  if (!operation?.terms || operation.revision !== revision) throw new StaleCheck();
  if ("faults" in checked) return operation;
  const isChangedAbove = checked.ancestors.some(
    (above) => draft.get("operation", above.key)?.revision !== above.revision,
  );
  if (isChangedAbove || operation.terms.expiresAt <= draft.now) throw new StaleCheck();
  return operation;
}

function isSuperseded(draft: Draft, operation: Operation, origin: Origin): boolean {
  if ("stage" in origin)
    return (
      Boolean(operation.intent) ||
      stageOf(operation, origin.stage.action)?.payload.id !== origin.stage.payload.id
    );
  const isHeld = draft.claim(operation.key)?.state === "RESERVED";
  return "follower" in origin && !(isHeld && followersDue(operation).includes(origin.follower));
}

const isRepeat = ({ origin, checked }: Admission, earlier: Proposal) =>
  "asked" in origin &&
  (isRepeatOf(earlier, origin.asked) || earlier.fingerprint === checked.proposal?.fingerprint);

/** A holder who repeats a proposal is answered for the one that is staged. */
function stageMeant(operation: Operation, request: Admission): Stage | undefined {
  const { origin } = request;
  return "stage" in origin
    ? stageOf(operation, origin.stage.action)
    : operation.stages?.find((stage) => isRepeat(request, stage));
}

/** Only the live claim proposes, one effect is under way at a time, and nothing new is taken during a hold. */
function barrierFault(
  draft: Draft,
  operation: Operation,
  request: Admission,
  stage: Stage | undefined,
): Reason | undefined {
  const { origin } = request;
  const { intent } = operation;
  return (
    ("asked" in origin ? tokenFault(operation, draft.claim(operation.key), origin.tokenSha256) : undefined) ??
    (intent && isRepeat(request, intent)
      ? reason("effect_unconfirmed", `${intent.action} has been sent, and not yet seen`)
      : undefined) ??
    unresolvedFault(operation) ??
    (stage ? undefined : holdFault(draft, operation))
  );
}

/** At most once, and only while the receiver, and any grant that it started the work under, still stand. */
function endedFault(draft: Draft, operation: Operation, action: string | undefined): Reason | undefined {
  const { key, executed, terms } = operation;
  if (draft.claim(key)?.state !== "RESERVED")
    return reason("effect_already_executed", `${key} is complete, and has no planned action left`);
  if (executed?.some((done) => done.action === action))
    return reason("effect_already_executed", `the action ${action} has been done already`);
  // With no ticket, the grant's uses are all that limits the number of effects.
  const isNew = terms?.ticketless !== undefined;
  return revokedFault(draft, operation) ?? sponsorFault(draft, terms?.grant, { isNew });
}

function hasMoved(
  { addresses }: Operation,
  { action, address }: Proposal,
  stage: Stage | undefined,
): boolean {
  return (stage?.address ?? own(addresses, action) ?? address) !== address;
}

function withAddressOf(operation: Operation, { action, address }: Proposal): Operation {
  return address === undefined
    ? operation
    : { ...operation, addresses: { ...operation.addresses, [action]: address } };
}

/** The operator has pointed the target elsewhere, and nobody has approved anything for the new place. */
function lapse(
  draft: Draft,
  operation: Operation,
  { proposal, embedded }: SoundProposal,
  stage: Stage | false,
): Admitted {
  const lapsed = withApprovalsVoided(withAddressOf(operation, proposal), embedded);
  const reasons = [
    reason("target_changed", `the address that ${proposal.action} goes to has changed since it was checked`),
  ];
  if (stage) return failTry(draft, lapsed, { faults: reasons, stage });
  journal(draft, unstaged(draft, lapsed, proposal.action), {
    kind: "approval",
    decision: "lapsed",
    actor: BARRIER,
    reasons,
  });
  return { decision: "CHECK_AGAIN" };
}

/** From this receipt on the effect may have happened, and nothing else of the work is sent until that is settled. */
function intend(
  draft: Draft,
  operation: Operation,
  proposal: Proposal,
  given: { request: Admission; stage: Stage | undefined } & Exclude<Authorisation, { lacks: Reason[] }>,
): Admitted {
  const { request, stage, approvals, grant = operation.terms?.grant } = given;
  const deadline = draft.now + request.limits.sendMs;
  const intent: Intent = {
    ...proposal,
    id: draft.nextSeq,
    startedAt: draft.now,
    deadline,
    checkAt: deadline,
    approvals,
    grant,
  };
  countUse(draft, grant, 1);
  noteSend(draft, intent);
  // A stage stays until it is settled, so that it can be tried again. Any other one of this action is replaced.
  const ready = stage
    ? withStage(operation, { ...stage, lacks: [], awaits: undefined })
    : unstaged(draft, operation, proposal.action);
  const isByBroker = "stage" in request.origin;
  // A stage that goes ahead is no sign that its agent has heard what a person said.
  const notice = isByBroker && wordsIn(operation.notice) ? operation.notice : undefined;
  journal(
    draft,
    { ...unjudged(ready), intent, notice },
    {
      kind: "effect",
      decision: "intended",
      actor: isByBroker ? BARRIER : operation.to,
      conditions: { effect_unknown_from: deadline },
      details: {
        ...describe(proposal),
        approvals: approvals.map(receiptedApproval),
        grant,
        granted_by: signerOf(draft, grant),
        registry_version: request.registryVersion,
        deadline: formatTime(deadline),
      },
    },
  );
  return { decision: "INTENDED", intent };
}
