import type { EffectAnswer } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import type { Claim } from "../../ledger/claim-record.ts";
import { fenceFault, withEffect } from "../../ledger/effects.ts";
import { ledgerTime } from "../../ledger/holding.ts";
import type { Approval } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { own } from "../../protocol/values.ts";
import { unjudged, unmetDependencies } from "../core/attempts.ts";
import { assertRegistryVersion, type Draft, rule, StaleCheck } from "../core/draft.ts";
import { type Asked, describe, isRepeatOf } from "../core/effect.ts";
import { journal, refuse, stillKept, wordsIn } from "../core/journal.ts";
import {
  type Effect,
  type Intent,
  type Operation,
  type Payload,
  type Proposal,
  type Stage,
  stageOf,
} from "../core/operation.ts";
import { holdFault, restoreMark, revokedFault, tokenFault, unresolvedFault } from "../core/rights.ts";
import { countStagedBytes, followersDue, unstaged, withFollowUp, withStage } from "../core/stages.ts";
import { receiptedApproval, withApprovalsVoided } from "./approve.ts";
import { authorise, type Grounds } from "./authorise.ts";
import { type Ancestor, actionsAbove, ancestorsOf, triesAt, underWayFault } from "./family.ts";
import { countUse, grantState, signerOf, sponsorFault } from "./grants.ts";
import { failTry, keptAnswer } from "./stage.ts";

export interface ProposalRequest {
  key: string;
  /** The holder proposing now, the broker taking up a stage, or the broker proposing an effect that follows another. */
  origin:
    | { tokenSha256: string; asked: Asked; reviewSecrets?: boolean | undefined }
    | { stage: Stage }
    | { follower: string };
  /** What the checks outside the lock were made against. */
  registryVersion: number;
  revision: number;
  /** What they found wrong, and as much of the proposal as they got to. */
  judgement: { faults: Reason[]; proposal?: Partial<Proposal> } | { proposal: Proposal; grounds: Grounds };
  /** The abandoned tries that the target was read for, after the inspection. */
  lookedFor: number[];
  /** In the ledger already, for staging. */
  payload?: Payload | undefined;
  limits: { sendMs: number; stagedBytes: number };
}

export type ProposalOutcome =
  | EffectAnswer
  /** Go ahead: the intent is durable. */
  | { decision: "INTENDED"; intent: Intent }
  /** It will be staged, once its payload is in the ledger. */
  | { decision: "NEEDS_PAYLOAD" }
  /** This has changed what the checks rest on. */
  | { decision: "CHECK_AGAIN" }
  /** The stage is gone, or another broker has taken it up. */
  | { decision: "SUPERSEDED" };

/** The barrier. One transaction tests the claim, the registry version, the approval and the dependencies. */
export const propose = rule((draft, request: ProposalRequest): ProposalOutcome => {
  const { key, origin, judgement } = request;
  const operation = draft.get("operation", key);
  const claim = draft.claim(key);
  assertRegistryVersion(draft, request.registryVersion);
  if (!operation?.terms || !claim || operation.revision !== request.revision) throw new StaleCheck();
  if (isSuperseded(operation, claim, origin)) return { decision: "SUPERSEDED" };

  // A holder who repeats a proposal is answered for the one that is sent or staged.
  const isAsked = (earlier: Proposal) =>
    "asked" in origin &&
    (isRepeatOf(earlier, origin.asked) || earlier.fingerprint === judgement.proposal?.fingerprint);
  const deny = (fault: Reason) => ({
    ...refuse(
      draft,
      { kind: "effect", actor: operation.to, subject: operation, details: describe(judgement.proposal) },
      fault,
    ),
    ...stillKept(operation),
  });
  const notHeld = "tokenSha256" in origin ? tokenFault(operation, claim, origin.tokenSha256) : undefined;
  if (notHeld) return deny(notHeld);
  if (operation.intent && isAsked(operation.intent))
    return deny(reason("effect_unconfirmed", `${operation.intent.action} has been sent, and not yet seen`));
  const stage = "stage" in origin ? stageOf(operation, origin.stage.action) : operation.stages?.find(isAsked);

  const action = judgement.proposal?.action;
  const barred =
    unresolvedFault(claim) ??
    (claim.state === "COMPLETED" ? reason("effect_already_executed", `${key} has completed`) : undefined) ??
    (action === undefined ? undefined : fenceFault(claim, action));
  if (barred && stage && operation.intent) return keptAnswer(key, stage, draft.nextSeq - 1);
  if (barred) return stage ? failTry(draft, operation, { faults: [barred], stage }) : deny(barred);
  const held = holdFault(draft);
  if (held && !stage) return deny(held);

  const revoked =
    revokedFault(draft, operation) ?? sponsorFault(draft, operation.terms.grant, { isNew: false });
  if (revoked) return failTry(draft, operation, { faults: [revoked], proposal: judgement.proposal, stage });
  if ("faults" in judgement) return failTry(draft, operation, { ...judgement, stage });
  const { proposal, grounds } = judgement;
  const isAmended = (above: Ancestor) =>
    draft.get("operation", above.key)?.terms?.packetSha256 !== above.packetSha256;
  if (operation.terms.expiresAt <= draft.now || grounds.ancestors.some(isAmended)) throw new StaleCheck();
  if (grounds.restoredAt !== restoreMark(draft.control)) throw new StaleCheck();

  const { address } = proposal;
  const known = stage?.address ?? own(operation.addresses, proposal.action) ?? address;
  const placed =
    address === undefined
      ? operation
      : { ...operation, addresses: { ...operation.addresses, [proposal.action]: address } };
  if (known !== address) {
    const lapsed = withApprovalsVoided(placed, grounds.embedded);
    if (!("stage" in origin)) return recheckAfter(draft, unstaged(draft, lapsed, proposal.action));
    const faults = [
      reason("target_changed", `the target of ${proposal.action} is not where it was when this was staged`),
    ];
    return failTry(draft, lapsed, { faults, stage });
  }
  return admit(draft, placed, claim, { request, proposal, grounds, stage });
});

function isSuperseded(operation: Operation, claim: Claim, origin: ProposalRequest["origin"]): boolean {
  if ("stage" in origin)
    return (
      Boolean(operation.intent) ||
      stageOf(operation, origin.stage.action)?.payload.id !== origin.stage.payload.id
    );
  return (
    "follower" in origin && (claim.state !== "RESERVED" || !followersDue(operation).includes(origin.follower))
  );
}

/** Records that the target has moved and its approvals have lapsed. The proposal is then judged without them. */
function recheckAfter(draft: Draft, operation: Operation): ProposalOutcome {
  const reasons = [reason("target_changed", "the target is not where it was")];
  journal(draft, operation, { kind: "approval", decision: "lapsed", actor: BARRIER, reasons });
  return { decision: "CHECK_AGAIN" };
}

interface Sound {
  request: ProposalRequest;
  proposal: Proposal;
  grounds: Grounds;
  stage: Stage | undefined;
}

/** A proposal with nothing wrong goes ahead, or waits for what it lacks. */
function admit(
  draft: Draft,
  operation: Operation,
  claim: Claim,
  { request, proposal, grounds, stage }: Sound,
): ProposalOutcome {
  const { origin } = request;
  const isUsable = (id: string) => {
    const grant = draft.get("grant", id);
    return grant !== undefined && grantState(grant, draft.now) === "live";
  };
  const wasDenied = [operation, ...ancestorsOf(draft, operation)].some((each) => each.wasDenied);
  const authorisation = authorise(
    proposal.pins,
    wasDenied ? { ...grounds, needsApproval: true, grants: [] } : grounds,
    draft.now,
    isUsable,
  );
  const above = actionsAbove(draft, grounds.ancestors);
  const taken = "fault" in above ? above.fault : underWayFault(draft, operation, proposal.action);
  if (taken || "fault" in above)
    return failTry(draft, operation, { faults: taken ? [taken] : [], proposal, stage });
  const unwatched = [{ key: operation.key, action: proposal.action }, ...above.standsFor]
    .flatMap(({ key, action }) => triesAt(draft, draft.get("operation", key) ?? operation, action))
    .some(({ intent }) => !request.lookedFor.includes(intent.id));
  if (unwatched) throw new StaleCheck();

  const earlier = workBefore(draft, operation, proposal, grounds.follows) ?? waitForResume(draft);
  // A follower always goes through a stage, so that a passing fault at its target is tried again.
  if ("approvals" in authorisation && !earlier && !("follower" in origin)) {
    const ready = stage
      ? withStage(operation, { ...stage, lacks: [], awaits: undefined })
      : unstaged(draft, operation, proposal.action);
    const standsFor = above.standsFor.length > 0 ? above.standsFor : undefined;
    return intend(draft, unjudged(ready), claim, {
      ...authorisation,
      proposal: { ...proposal, standsFor },
      request,
    });
  }

  let waiting: Pick<Stage, "lacks" | "awaits" | "retryAt"> = earlier ?? {
    lacks: [],
    awaits: undefined,
    retryAt: draft.now,
  };
  if ("lacks" in authorisation) {
    const { lacks, approvedBy } = authorisation;
    const isRefused =
      grounds.findings.length > 0 && "tokenSha256" in origin && !origin.reviewSecrets && !stage;
    if (isRefused) return failTry(draft, operation, { faults: lacks.slice(0, 1), proposal, stage });
    const awaited = grounds.approvers.filter((name) => !approvedBy.includes(name));
    waiting = { lacks: [...lacks, ...(earlier?.lacks ?? [])], awaits: `approval:${awaited.join(",")}` };
  }
  if (stage && "stage" in origin)
    return keepStaged(draft, operation, { ...stage, retryAt: undefined, ...waiting, failures: 0 }, BARRIER);
  return stageAnew(draft, operation, { ...proposal, ...waiting }, request);
}

/** It is due at once, and the sweeper leaves what is due alone until the hold ends. */
function waitForResume(draft: Draft) {
  const held = holdFault(draft);
  return held && { lacks: [held], awaits: `resume:${draft.control.hold?.by}`, retryAt: draft.now };
}

/** The dependencies that have yet to complete, or else the effect that this one follows. */
function workBefore(
  draft: Draft,
  { terms, executed = [] }: Operation,
  { pins }: Proposal,
  follows: string | undefined,
) {
  const open = terms?.dependsOn.filter((key) => unmetDependencies(draft, [key]).length > 0) ?? [];
  if (open.length > 0)
    return { lacks: unmetDependencies(draft, open), awaits: `dependency:${open.join(",")}` };
  const isOnSameTarget = (done: Effect) =>
    Object.entries(done.pins).every(([name, value]) => (pins[name] ?? value) === value);
  if (follows === undefined || executed.some((done) => done.type === follows && isOnSameTarget(done)))
    return undefined;
  return {
    lacks: [reason("effect_incomplete", `it comes after a ${follows} that has not landed`)],
    awaits: `dependency:${follows}`,
  };
}

function stageAnew(
  draft: Draft,
  operation: Operation,
  waiting: Proposal & Pick<Stage, "lacks" | "awaits" | "retryAt">,
  { payload, limits, origin }: ProposalRequest,
): ProposalOutcome {
  const earlier = stageOf(operation, waiting.action);
  if (earlier?.fingerprint === waiting.fingerprint) {
    return keepStaged(draft, operation, { ...earlier, retryAt: undefined, ...waiting }, operation.to);
  }
  if (draft.tally.stagedBytes >= limits.stagedBytes) {
    const faults = [
      reason("staging_full", `staged proposals are at the limit of ${limits.stagedBytes} bytes`),
    ];
    return failTry(draft, operation, { faults, proposal: waiting, stage: undefined });
  }
  if (!payload || !draft.get("upload", payload.id)) return { decision: "NEEDS_PAYLOAD" };
  draft.put("upload", payload.id, null);
  countStagedBytes(draft, payload.bytes);
  const stage = { ...waiting, payload, since: draft.now, failures: 0 };
  if ("follower" in origin) return keepStaged(draft, operation, stage, BARRIER);
  return keepStaged(
    draft,
    { ...unjudged(unstaged(draft, operation, waiting.action)), notice: undefined },
    stage,
    operation.to,
  );
}

function keepStaged(draft: Draft, operation: Operation, stage: Stage, actor: string): EffectAnswer {
  const answer = keptAnswer(operation.key, stage, draft.nextSeq);
  journal(draft, withFollowUp(withStage(operation, stage), draft.now), {
    kind: "effect",
    decision: "staged",
    actor,
    reasons: answer.reasons,
    // A new proposal is news even when the wait that it starts is the same as before.
    events: actor === BARRIER || !operation.awaited ? [] : [{ event: "progress" }],
    details: describe(stage),
  });
  return answer;
}

/** A stage that goes ahead is no sign that its agent has heard them. */
const hasWords = ({ notice }: Operation) => wordsIn(notice) !== undefined;

function intend(
  draft: Draft,
  operation: Operation,
  claim: Claim,
  {
    proposal,
    approvals,
    request,
    grant = operation.terms?.grant,
  }: { proposal: Proposal; approvals: Approval[]; grant?: string | undefined; request: ProposalRequest },
): ProposalOutcome {
  const deadline = draft.now + request.limits.sendMs;
  const intent: Intent = { ...proposal, id: draft.nextSeq, deadline, checkAt: deadline, approvals, grant };
  countUse(draft, grant, 1);
  const effect = {
    state: "UNCONFIRMED",
    epoch: claim.epoch,
    at: ledgerTime(draft.now),
    effect_fingerprint: proposal.fingerprint,
  } as const;
  draft.put("claim", operation.key, withEffect(claim, proposal.action, effect));
  journal(
    draft,
    {
      ...operation,
      intent,
      notice: "stage" in request.origin && hasWords(operation) ? operation.notice : undefined,
    },
    {
      kind: "effect",
      decision: "intended",
      actor: "stage" in request.origin ? BARRIER : operation.to,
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
