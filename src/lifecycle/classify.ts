import type { OperationState } from "../api/vocabulary.ts";
import type { LifecycleLimits } from "../protocol/policy.ts";
import { SECOND } from "../protocol/time.ts";
import type { Cause } from "./causes.ts";
import type { History, Stamp } from "./history.ts";

export const DEFAULT_LIMITS = { ack_seconds: 120, evidence_seconds: 900, verify_seconds: 120 };

export interface Classification {
  state: OperationState;
  cause: Cause;
  /** The events that the state rests on. */
  evidence: Stamp[];
  /** When the state or its cause will next change if nothing more is written. */
  changesAt?: number | undefined;
}

export function limitMs(history: History, name: keyof LifecycleLimits, overrides?: LifecycleLimits): number {
  return Math.round(
    (overrides?.[name] ?? history.conditions?.limits?.[name] ?? DEFAULT_LIMITS[name]) * SECOND,
  );
}

export const isQueuedBehindOthers = ({ conditions, attempt }: History) =>
  conditions?.queued_behind_others === attempt.id;

function found(state: OperationState, cause: Cause, ...stamps: (Stamp | undefined)[]): Classification {
  return { state, cause, evidence: stamps.filter((stamp) => stamp !== undefined) };
}

const NEVER = Number.POSITIVE_INFINITY;

function until(classification: Classification, ...times: number[]): Classification {
  const changesAt = Math.min(classification.changesAt ?? NEVER, ...times);
  if (changesAt !== NEVER) classification.changesAt = changesAt;
  return classification;
}

/** An operation's state. The first test that fits wins. */
export function classify(history: History, now: number, overrides?: LifecycleLimits): Classification {
  const { attempt, dispute, conditions } = history;
  const unknownFrom = conditions?.effect_unknown_from ?? NEVER;
  if (dispute) return found("uncertain", dispute.cause, dispute.stamp);
  if (unknownFrom <= now) return found("uncertain", "effect_unknown", attempt.report);
  return until(classifyUndisputed(history, now, overrides), unknownFrom);
}

function classifyUndisputed(
  history: History,
  now: number,
  overrides: LifecycleLimits | undefined,
): Classification {
  const { attempt, conditions = {} } = history;
  const { verdict, report, closed, delegated } = attempt;
  const expiry = conditions.expires_at ?? NEVER;

  if (verdict?.event === "outcome_verified") return found("verified", "outcome_verified", verdict);
  if (closed) return found("closed", closed.event === "rejected" ? "rejected" : "cancelled", closed);
  // These are doubts about work that is still open, so an ending settles them.
  if (!delegated && !attempt.accepted && !verdict) return found("uncertain", "not_delegated");
  if (conditions.evidence_unreachable) return found("uncertain", "evidence_unreachable", report);
  if (expiry <= now) return found("uncertain", "expired", delegated);
  const open = conditions.dependency_cancelled
    ? found("uncertain", "dependency_cancelled", delegated)
    : classifyOpen(history, now, overrides);
  return until(open, expiry);
}

function classifyOpen(history: History, now: number, overrides: LifecycleLimits | undefined): Classification {
  const { verdict, report, accepted, active, delegated, reportedSinceVerdict } = history.attempt;
  const lateFrom = (stamp: Stamp | undefined, limit: keyof LifecycleLimits) =>
    stamp ? stamp.time + limitMs(history, limit, overrides) + 1 : NEVER;

  if (verdict && !reportedSinceVerdict) return found("failed_outcome", "outcome_failed", report, verdict);
  const isCompleted = report?.event === "completed";
  const unverifiedFrom = lateFrom(isCompleted ? report : undefined, "verify_seconds");
  if (unverifiedFrom <= now) return found("failed_outcome", "never_verified", report);
  if (report?.event === "waiting") return found("waiting", "waiting", report);
  if (accepted) {
    const stuckFrom = lateFrom(active ?? accepted, "evidence_seconds");
    if (stuckFrom <= now) return until(found("stuck", "no_progress", active), unverifiedFrom);
    const working = found("working", isCompleted ? "verifying" : "active", active);
    return until(working, stuckFrom, unverifiedFrom);
  }
  const orphanedFrom = lateFrom(delegated, "ack_seconds");
  if (isQueuedBehindOthers(history)) return found("queued", "receiver_busy", delegated);
  if (orphanedFrom <= now) return found("orphaned", "never_accepted", delegated);
  return until(found("queued", "delegated", delegated), orphanedFrom);
}
