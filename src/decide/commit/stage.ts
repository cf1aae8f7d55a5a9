import type { EffectAnswer } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { formatTime, HOUR, SECOND } from "../../protocol/time.ts";
import { unjudged } from "../core/attempts.ts";
import type { Draft } from "../core/draft.ts";
import { describe, effectOnly } from "../core/effect.ts";
import { type Entry, journal, stillKept } from "../core/journal.ts";
import { isCancelled, type Operation, type Proposal, type Stage } from "../core/operation.ts";
import { unstaged, withoutStrandedFollowers, withStage } from "../core/stages.ts";
import { withApprovalsOfVoided } from "./approve.ts";

/** After this many passing faults in a row, the broker stops trying a stage and waits for an operator. */
const MAX_STAGE_FAILURES = 8;
export const LONGEST_PAUSE = 2 * HOUR;

export interface Rejection {
  faults: Reason[];
  proposal?: Partial<Proposal> | undefined;
  stage: Stage | undefined;
  /** How long the target has asked to be left alone. */
  retryAfterMs?: number | undefined;
}

function backedOff(stage: Stage, { faults, retryAfterMs = 0 }: Rejection, now: number): Stage {
  const failures = stage.failures + 1;
  const givesUp = failures >= MAX_STAGE_FAILURES;
  const pause = Math.min(LONGEST_PAUSE, Math.max(2 ** failures * SECOND, Math.ceil(retryAfterMs)));
  const awaits = `${givesUp ? "operator" : "retry"}:${faults[0]?.code}`;
  return { ...stage, failures, awaits, lacks: faults, retryAt: givesUp ? undefined : now + pause };
}

export function keptAnswer(
  key: string,
  stage: Stage,
  receipt: number,
): EffectAnswer & { decision: "STAGED" } {
  const staged = reason("staged", `${stage.action} is staged, waiting for ${stage.awaits ?? "its turn"}`);
  const reasons = [...stage.lacks, staged];
  return {
    decision: "STAGED",
    key,
    effect: effectOnly(stage),
    waiting_for: stage.awaits ?? "",
    reasons,
    receipt,
  };
}

/**
 * Ends a try that met a fault. A stage is kept if the fault may pass, and the broker tries again a bounded number
 * of times. Anything else is refused, and returns to its agent.
 */
export function failTry(
  draft: Draft,
  operation: Operation,
  rejection: Rejection,
  extra?: Partial<Entry>,
): EffectAnswer {
  const { faults, proposal, stage } = rejection;
  const answer = refusal(faults);
  const mayPass = answer.state === "retryable";
  const entry: Entry = {
    ...extra,
    kind: "effect",
    decision: mayPass ? "errored" : "denied",
    actor: stage ? BARRIER : operation.to,
    reasons: faults,
    details: describe(proposal ?? stage),
  };
  if (stage && mayPass) {
    const kept = backedOff(stage, rejection, draft.now);
    return keptAnswer(operation.key, kept, journal(draft, withStage(operation, kept), entry).receipt);
  }
  const dropped = stage ? withApprovalsOfVoided(unstaged(draft, operation, stage.action), stage) : operation;
  const returned = unjudged(withoutStrandedFollowers(draft, dropped));
  const news: Partial<Entry> = {
    events: [{ event: "progress", reason: faults[0]?.code }],
    notice: { kind: "refused", reasons: faults },
  };
  const { receipt } = journal(draft, returned, { ...entry, ...(!isCancelled(operation) && news) });
  return { ...answer, ...stillKept(returned), key: operation.key, receipt };
}

/** Frees what was staged under a handoff that has expired, which could otherwise fill the space for ever. */
export function dropExpiredStages(draft: Draft, key: string): void {
  const operation = draft.get("operation", key);
  if (!operation?.terms || !operation.stages || operation.terms.expiresAt > draft.now) return;
  const { terms, stages } = operation;
  const reasons = [
    reason(
      "handoff_expired",
      `${key} expired at ${formatTime(terms.expiresAt)}, so what was staged is dropped`,
    ),
  ];
  journal(draft, unstaged(draft, operation), {
    kind: "effect",
    decision: "denied",
    actor: BARRIER,
    reasons,
    notice: { kind: "refused", reasons },
    details: describe(stages[0]),
  });
}
