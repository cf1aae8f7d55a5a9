import type { EffectAnswer, RefusalAnswer } from "../api/views.ts";
import { BARRIER } from "../api/vocabulary.ts";
import type { Claim } from "../ledger/claim.ts";
import { fenceFault, withEffect } from "../ledger/effects.ts";
import { dependencyFaults, ledgerTime } from "../ledger/holding.ts";
import type { Approval } from "../protocol/packet.ts";
import { type Reason, reason, refusal } from "../protocol/reasons.ts";
import { formatTime } from "../protocol/time.ts";
import { receiptedApproval } from "./approve.ts";
import { unjudged } from "./attempts.ts";
import { authorise, type Grounds } from "./authorise.ts";
import { assertRegistryVersion, type Draft, rule, StaleCheck } from "./draft.ts";
import { type Entry, journal, refuse } from "./journal.ts";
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
import { countStagedBytes, MAX_STAGE_FAILURES, retryDelay, unstaged, withStage } from "./staging.ts";

export interface ProposalRequest {
  key: string;
  /** The holder proposing now, or the broker taking up a stage. */
  origin: { tokenSha256: string } | { stage: Stage };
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

  const revoked = revokedFault(draft, operation);
  if (revoked) return turnDown(draft, operation, { faults: [revoked], proposal: judgement.proposal, stage });
  if ("faults" in judgement) return turnDown(draft, operation, { ...judgement, stage });
  const { proposal, grounds } = judgement;
  const isAmended = ([above, sha256]: [string, string]) =>
    draft.get("operation", above)?.terms?.packetSha256 !== sha256;
  if (operation.terms.expiresAt <= draft.now || grounds.ancestors.some(isAmended)) throw new StaleCheck();
  const authorisation = authorise(proposal.pins, grounds, draft.now);
  const unmet = dependencyFaults(operation.terms.dependsOn, draft);
  if ("approvals" in authorisation && unmet.length === 0) {
    const ready = stage
      ? withStage(operation, { ...stage, lacks: [], awaits: undefined })
      : unstaged(draft, operation, proposal.action);
    return intend(draft, unjudged(ready), claim, { proposal, approvals: authorisation.approvals, request });
  }

  const open = operation.terms.dependsOn.filter(
    (dependency) => dependencyFaults([dependency], draft).length > 0,
  );
  const waiting =
    "lacks" in authorisation
      ? { lacks: [...authorisation.lacks, ...unmet], awaits: `approval:${grounds.approvers.join(",")}` }
      : { lacks: unmet, awaits: `dependency:${open.join(",")}` };
  if (stage)
    return keepStaged(draft, operation, { ...stage, ...waiting, retryAt: undefined, failures: 0 }, BARRIER);
  return stageAnew(draft, operation, { ...proposal, ...waiting }, request);
});

/** The members of a receipt that say which effect it is about. */
export function describe(proposal: Partial<Proposal> | undefined) {
  const { action, type, pins, fingerprint, observed } = proposal ?? {};
  return { effect: proposal && { ...pins, action, type, fingerprint }, observed };
}

export const effectOnly = ({ action, type, pins }: Effect): Effect => ({ action, type, pins });

/**
 * Refuses a proposal that was the holder's to make. A stage returns to its agent, unless the fault may pass:
 * then the broker tries again, a bounded number of times.
 */
export function turnDown(
  draft: Draft,
  operation: Operation,
  {
    faults,
    proposal,
    stage,
  }: { faults: Reason[]; proposal?: Partial<Proposal> | undefined; stage: Stage | undefined },
  extra?: Partial<Entry>,
): RefusalAnswer {
  const answer = refusal(faults);
  const mayPass = answer.state === "retryable";
  const staysStaged = stage && mayPass;
  let next = stage && !mayPass ? unstaged(draft, operation, stage.action) : operation;
  if (staysStaged) {
    const failures = stage.failures + 1;
    const givesUp = failures >= MAX_STAGE_FAILURES;
    const awaits = `${givesUp ? "operator" : "retry"}:${faults[0]?.code}`;
    next = withStage(next, {
      ...stage,
      failures,
      awaits,
      lacks: faults,
      retryAt: givesUp ? undefined : draft.now + retryDelay(failures),
    });
  }
  const { receipt } = journal(draft, staysStaged ? next : unjudged(next), {
    ...extra,
    kind: "effect",
    decision: mayPass ? "errored" : "denied",
    actor: stage ? BARRIER : operation.to,
    reasons: faults,
    events: staysStaged ? [] : [{ event: "progress", reason: faults[0]?.code }],
    notice: staysStaged ? undefined : { kind: "refused", reasons: faults },
    details: describe(proposal ?? stage),
  });
  return { ...answer, key: operation.key, receipt };
}

function stageAnew(
  draft: Draft,
  operation: Operation,
  waiting: Proposal & Pick<Stage, "lacks" | "awaits">,
  { payload, limits }: ProposalRequest,
): ProposalOutcome {
  const earlier = stageOf(operation, waiting.action);
  if (earlier?.fingerprint === waiting.fingerprint) {
    return keepStaged(draft, operation, { ...earlier, ...waiting, retryAt: undefined }, operation.to);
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
  const replaced = { ...unjudged(unstaged(draft, operation, waiting.action)), notice: undefined };
  return keepStaged(draft, replaced, { ...waiting, payload, since: draft.now, failures: 0 }, operation.to);
}

function keepStaged(draft: Draft, operation: Operation, stage: Stage, actor: string): EffectAnswer {
  const reasons = [
    ...stage.lacks,
    reason("staged", `${stage.action} is staged, waiting for ${stage.awaits}`),
  ];
  const { receipt } = journal(draft, withStage(operation, stage), {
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

function intend(
  draft: Draft,
  operation: Operation,
  claim: Claim,
  { proposal, approvals, request }: { proposal: Proposal; approvals: Approval[]; request: ProposalRequest },
): ProposalOutcome {
  const deadline = draft.now + request.limits.sendMs;
  const intent: Intent = { ...proposal, id: draft.nextSeq, deadline, checkAt: deadline, approvals };
  const effect = {
    state: "UNCONFIRMED",
    epoch: claim.epoch,
    at: ledgerTime(draft.now),
    effect_fingerprint: proposal.fingerprint,
  } as const;
  draft.put("claim", operation.key, withEffect(claim, proposal.action, effect));
  journal(
    draft,
    { ...operation, intent, notice: undefined },
    {
      kind: "effect",
      decision: "intended",
      actor: "stage" in request.origin ? BARRIER : operation.to,
      conditions: { effect_unknown_from: deadline },
      details: {
        ...describe(proposal),
        approvals: approvals.map(receiptedApproval),
        registry_version: request.registryVersion,
        deadline: formatTime(deadline),
      },
    },
  );
  return { decision: "INTENDED", intent };
}
