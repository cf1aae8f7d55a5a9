import type { EffectAnswer } from "../api/views.ts";
import { BARRIER } from "../api/vocabulary.ts";
import type { Claim } from "../ledger/claim.ts";
import { fenceFault, withEffect } from "../ledger/effects.ts";
import { dependencyFaults, ledgerTime } from "../ledger/holding.ts";
import type { Approval } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { formatTime } from "../protocol/time.ts";
import { receiptedApproval } from "./approve.ts";
import { unjudged } from "./attempts.ts";
import { authorise, type Grounds } from "./authorise.ts";
import { assertRegistryVersion, type Draft, rule, StaleCheck } from "./draft.ts";
import { describe, effectOnly } from "./effect.ts";
import { countUse, grantState, sponsorFault } from "./grants.ts";
import { journal, refuse, wordsIn } from "./journal.ts";
import {
  type Effect,
  type Intent,
  type Operation,
  type Payload,
  type Proposal,
  type Stage,
  stageOf,
} from "./operation.ts";
import { holdFault, revokedFault, tokenFault, unresolvedFault } from "./rights.ts";
import { countStagedBytes, followersDue, unstaged, withFollowUp, withStage } from "./staging.ts";
import { turnDown } from "./turn-down.ts";

export interface ProposalRequest {
  key: string;
  /** The holder proposing now, the broker taking up a stage, or the broker proposing an effect that follows another. */
  origin:
    | { tokenSha256: string; reviewSecrets?: boolean | undefined }
    | { stage: Stage }
    | { follower: string };
  /** What the checks outside the lock were made against. */
  registryVersion: number;
  revision: number;
  /** What they found wrong, and as much of the proposal as they got to. */
  judgement: { faults: Reason[]; proposal?: Partial<Proposal> } | { proposal: Proposal; grounds: Grounds };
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
  /** The stage is gone, or another broker has taken it up. */
  | { decision: "SUPERSEDED" };

/** The barrier. One transaction tests the claim, the registry version, the approval and the dependencies. */
export const propose = rule((draft, request: ProposalRequest): ProposalOutcome => {
  const { key, origin, judgement } = request;
  const operation = draft.get("operation", key);
  const claim = draft.claim(key);
  assertRegistryVersion(draft, request.registryVersion);
  if (!operation?.terms || !claim || operation.revision !== request.revision) throw new StaleCheck();

  const stage = "stage" in origin ? stageOf(operation, origin.stage.action) : undefined;
  if ("stage" in origin && (operation.intent || stage?.payload.id !== origin.stage.payload.id))
    return { decision: "SUPERSEDED" };
  if (
    "follower" in origin &&
    (claim.state !== "RESERVED" || !followersDue(operation).includes(origin.follower))
  )
    return { decision: "SUPERSEDED" };
  const action = judgement.proposal?.action;
  const barred =
    ("tokenSha256" in origin ? tokenFault(operation, claim, origin.tokenSha256) : undefined) ??
    unresolvedFault(claim) ??
    (claim.state === "COMPLETED" ? reason("effect_already_executed", `${key} has completed`) : undefined) ??
    (action === undefined ? undefined : fenceFault(claim, action)) ??
    holdFault(draft);
  if (barred && stage && !draft.control.hold) return turnDown(draft, operation, { faults: [barred], stage });
  if (barred) {
    const details = describe(judgement.proposal);
    return refuse(
      draft,
      { kind: "effect", actor: stage ? BARRIER : operation.to, subject: operation, details },
      barred,
    );
  }

  const revoked =
    revokedFault(draft, operation) ?? sponsorFault(draft, operation.terms.grant, { isNew: false });
  if (revoked) return turnDown(draft, operation, { faults: [revoked], proposal: judgement.proposal, stage });
  if ("faults" in judgement) return turnDown(draft, operation, { ...judgement, stage });
  const { proposal, grounds } = judgement;
  const isAmended = ([above, sha256]: [string, string]) =>
    draft.get("operation", above)?.terms?.packetSha256 !== sha256;
  if (operation.terms.expiresAt <= draft.now || grounds.ancestors.some(isAmended)) throw new StaleCheck();
  return admit(draft, operation, claim, { request, proposal, grounds, stage });
});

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
  const authorisation = authorise(proposal.pins, grounds, draft.now, isUsable);
  const earlier = workBefore(draft, operation, proposal, grounds.follows);
  // A follower always goes through a stage, so that a passing fault at its target is tried again.
  if ("approvals" in authorisation && !earlier && !("follower" in origin)) {
    const ready = stage
      ? withStage(operation, { ...stage, lacks: [], awaits: undefined })
      : unstaged(draft, operation, proposal.action);
    return intend(draft, unjudged(ready), claim, { ...authorisation, proposal, request });
  }

  let waiting: Pick<Stage, "lacks" | "awaits" | "retryAt"> = earlier ?? {
    lacks: [],
    awaits: undefined,
    retryAt: draft.now,
  };
  if ("lacks" in authorisation) {
    const { lacks, approvedBy } = authorisation;
    const isRefused = grounds.findings.length > 0 && "tokenSha256" in origin && !origin.reviewSecrets;
    if (isRefused) return turnDown(draft, operation, { faults: lacks.slice(0, 1), proposal, stage });
    const awaited = grounds.approvers.filter((name) => !approvedBy.includes(name));
    waiting = { lacks: [...lacks, ...(earlier?.lacks ?? [])], awaits: `approval:${awaited.join(",")}` };
  }
  if (stage)
    return keepStaged(draft, operation, { ...stage, retryAt: undefined, ...waiting, failures: 0 }, BARRIER);
  return stageAnew(draft, operation, { ...proposal, ...waiting }, request);
}

/** The dependencies that have yet to complete, or else the effect that this one follows. */
function workBefore(
  draft: Draft,
  { terms, executed = [] }: Operation,
  { pins }: Proposal,
  follows: string | undefined,
) {
  const open = terms?.dependsOn.filter((key) => dependencyFaults([key], draft).length > 0) ?? [];
  if (open.length > 0)
    return { lacks: dependencyFaults(open, draft), awaits: `dependency:${open.join(",")}` };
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
    return turnDown(draft, operation, { faults, proposal: waiting, stage: undefined });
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
  const reasons = [
    ...stage.lacks,
    reason("staged", `${stage.action} is staged, waiting for ${stage.awaits ?? "its turn"}`),
  ];
  const { receipt } = journal(draft, withFollowUp(withStage(operation, stage), draft.now), {
    kind: "effect",
    decision: "staged",
    actor,
    reasons,
    // A new proposal is news even when the wait that it starts is the same as before.
    events: actor === BARRIER || !operation.awaited ? [] : [{ event: "progress" }],
    details: describe(stage),
  });
  return {
    decision: "STAGED",
    key: operation.key,
    effect: effectOnly(stage),
    waiting_for: stage.awaits ?? "",
    reasons,
    receipt,
  };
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
        registry_version: request.registryVersion,
        deadline: formatTime(deadline),
      },
    },
  );
  return { decision: "INTENDED", intent };
}
