// What becomes of a proposal that does not go ahead now: it is kept as a stage, or it returns to its agent.
import type { EffectAnswer } from "../../api/views.ts";
import { BARRIER, nounFor } from "../../api/vocabulary.ts";
import { describeWait } from "../../api/wording.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { formatTime, HOUR, SECOND } from "../../protocol/time.ts";
import { unmetDependencies } from "../core/attempts.ts";
import type { Draft } from "../core/draft.ts";
import { describe, effectOnly, mayLandAnyway } from "../core/effect.ts";
import { awaitedEndOf, holdOver, reasonOfHold } from "../core/holds.ts";
import { type Entry, journal, stillKept } from "../core/journal.ts";
import {
  type Effect,
  isCancelled,
  type Operation,
  type Payload,
  type Proposal,
  type Stage,
  stageOf,
  unjudged,
} from "../core/operation.ts";
import { keptForReaders } from "../core/readings.ts";
import {
  countStagedBytes,
  endsInRemoval,
  unstaged,
  withFollowUp,
  withoutStrandedFollowers,
  withStage,
} from "../core/stages.ts";
import { withoutApprovalsOf } from "./approvals.ts";
import type { SoundProposal } from "./proposal.ts";

/** After this many passing faults in a row, the broker stops trying a stage and waits for an operator. */
const MAX_STAGE_FAILURES = 8;
export const LONGEST_PAUSE = 2 * HOUR;

export type Wait = Pick<Stage, "lacks" | "awaits" | "retryAt">;

/** What must come first, apart from an approval: its dependencies, the effect that it follows, or the end of a hold. */
export function waitBefore(
  draft: Draft,
  operation: Operation,
  { proposal, follows }: SoundProposal,
): Wait | undefined {
  const open = operation.terms?.dependsOn.filter((key) => unmetDependencies(draft, [key]).length > 0) ?? [];
  if (open.length > 0)
    return { lacks: unmetDependencies(draft, open), awaits: `dependency:${open.join(",")}` };

  const isFollowed = ({ type, pins }: Effect) =>
    type === follows &&
    Object.entries(pins).every(([name, value]) => (proposal.pins[name] ?? value) === value);
  if (follows !== undefined && (!operation.executed?.some(isFollowed) || endsInRemoval(operation)))
    return {
      lacks: [reason("effect_incomplete", `it comes after a ${nounFor(follows)} that has not landed`)],
      awaits: `dependency:${follows}`,
    };

  const { after } = proposal;
  if (after) {
    // If that has gone since the inspection, another one is due at once.
    const { stages = [] } = draft.get("operation", after.key) ?? {};
    const retryAt = stages.some(({ fingerprint }) => fingerprint === after.fingerprint)
      ? undefined
      : draft.now;
    const lacks = [reason("dependency_incomplete", `it comes after what is staged under ${after.key}`)];
    return { lacks, awaits: `landing:${after.key}`, retryAt };
  }

  // It is due at once, and the sweeper leaves what is due alone until the hold ends.
  const hold = holdOver(draft, operation);
  return hold && { lacks: [reasonOfHold(hold)], awaits: awaitedEndOf(hold), retryAt: draft.now };
}

export function keptAnswer(
  key: string,
  stage: Stage,
  receipt: number,
): EffectAnswer & { decision: "STAGED" } {
  const staged = reason(
    "staged",
    `${stage.action} is staged, waiting for ${describeWait(stage.awaits ?? "")}`,
  );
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

/** Stages a proposal, or notes what one that is staged already waits for now. */
export function keep(
  draft: Draft,
  operation: Operation,
  waiting: Proposal & Wait,
  {
    origin,
    payload,
    limits,
  }: { origin: object; payload?: Payload | undefined; limits: { stagedBytes: number } },
): EffectAnswer | { decision: "NEEDS_PAYLOAD" } {
  const isByHolder = "asked" in origin;
  const earlier = stageOf(operation, waiting.action);
  if (earlier?.fingerprint === waiting.fingerprint)
    return record(draft, operation, { ...earlier, retryAt: undefined, ...waiting, failures: 0 }, isByHolder);

  if (draft.tally.stagedBytes >= limits.stagedBytes) {
    const faults = [
      reason("staging_full", `staged proposals are at the limit of ${limits.stagedBytes} bytes`),
    ];
    return failTry(draft, operation, { faults, proposal: waiting, stage: undefined });
  }
  if (!payload || !draft.get("upload", payload.id)) return { decision: "NEEDS_PAYLOAD" };
  draft.put("upload", payload.id, null);
  countStagedBytes(draft, payload.bytes);
  const cleared = unstaged(draft, keptForReaders(draft, operation, waiting.action), waiting.action);
  const stage = { ...waiting, payload, since: draft.now, failures: 0 };
  return record(draft, isByHolder ? { ...unjudged(cleared), notice: undefined } : cleared, stage, isByHolder);
}

function record(draft: Draft, operation: Operation, stage: Stage, isByHolder: boolean): EffectAnswer {
  const answer = keptAnswer(operation.key, stage, draft.nextSeq);
  journal(draft, withFollowUp(draft, withStage(operation, stage)), {
    kind: "effect",
    decision: "staged",
    actor: isByHolder ? operation.to : BARRIER,
    reasons: answer.reasons,
    // A new proposal is news even when the wait that it starts is the same as before.
    events: isByHolder && operation.awaited ? [{ event: "progress" }] : [],
    details: describe(stage),
  });
  return answer;
}

interface FailedTry {
  faults: Reason[];
  proposal?: Partial<Proposal> | undefined;
  stage: Stage | undefined;
  /** How long the target has asked to be left alone. */
  retryAfterMs?: number | undefined;
}

/** A stage is kept, and tried again, if the fault may pass. Anything else is refused, and returns to its agent. */
export function failTry(
  draft: Draft,
  operation: Operation,
  failed: FailedTry,
  extra?: Partial<Entry>,
): EffectAnswer {
  const { faults, proposal, stage } = failed;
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
    const kept = backedOff(stage, failed, draft.now);
    return keptAnswer(operation.key, kept, journal(draft, withStage(operation, kept), entry).receipt);
  }
  const dropped = stage
    ? withoutApprovalsOf(
        unstaged(draft, keptForReaders(draft, operation, stage.action), stage.action),
        stage.pins,
      )
    : operation;
  const returned = unjudged(withoutStrandedFollowers(draft, dropped));
  const news: Partial<Entry> = {
    events: [{ event: "progress", reason: faults[0]?.code }],
    notice: { kind: "refused", reasons: faults },
  };
  const { receipt } = journal(draft, returned, { ...entry, ...(!isCancelled(operation) && news) });
  const rest = { ...stillKept(returned), key: operation.key, receipt };
  if (!mayLandAnyway(operation, stage ?? proposal)) return { ...answer, ...rest };
  const earlier = reason(
    "earlier_request_may_land",
    "an earlier try of this was given up, and may still land",
  );
  return { ...refusal([...faults, earlier]), result: "unknown", ...rest };
}

function backedOff(stage: Stage, { faults, retryAfterMs = 0 }: FailedTry, now: number): Stage {
  const failures = stage.failures + 1;
  const givesUp = failures >= MAX_STAGE_FAILURES;
  const pause = Math.min(LONGEST_PAUSE, Math.max(2 ** failures * SECOND, Math.ceil(retryAfterMs)));
  const awaits = `${givesUp ? "operator" : "retry"}:${faults[0]?.code}`;
  return { ...stage, failures, awaits, lacks: faults, retryAt: givesUp ? undefined : now + pause };
}

/** Frees what was staged under a handoff that has expired, which could otherwise fill the space for ever. */
export function dropExpiredStages(draft: Draft, key: string): void {
  const operation = draft.get("operation", key);
  if (!operation?.terms || !operation.stages || operation.terms.expiresAt > draft.now) return;
  const expiry = formatTime(operation.terms.expiresAt);
  const reasons = [reason("handoff_expired", `${key} expired at ${expiry}, so what was staged is dropped`)];
  journal(draft, unstaged(draft, operation), {
    kind: "effect",
    decision: "denied",
    actor: BARRIER,
    reasons,
    notice: { kind: "refused", reasons },
    details: describe(operation.stages[0]),
  });
}
