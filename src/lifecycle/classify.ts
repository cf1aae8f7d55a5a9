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
  /** When the state will next change if nothing more is written. */
  changesAt?: number | undefined;
}

export function limitMs(history: History, name: keyof LifecycleLimits, overrides?: LifecycleLimits): number {
  return Math.round(
    (overrides?.[name] ?? history.conditions?.limits?.[name] ?? DEFAULT_LIMITS[name]) * SECOND,
  );
}

function found(state: OperationState, cause: Cause, ...stamps: (Stamp | undefined)[]): Classification {
  return { state, cause, evidence: stamps.filter((stamp) => stamp !== undefined) };
}

/** An operation's state. The first test that fits wins. */
export function classify(history: History, now: number, overrides?: LifecycleLimits): Classification {
  const { attempt, dispute, conditions = {} } = history;
  const { verdict, report, closed, delegated } = attempt;
  const unknownFrom = conditions.effect_unknown_from ?? Number.POSITIVE_INFINITY;
  const expiry = conditions.expires_at ?? Number.POSITIVE_INFINITY;

  if (dispute) return found("uncertain", dispute.cause, dispute.stamp);
  if (unknownFrom <= now) return found("uncertain", "effect_unknown", report);
  if (verdict?.event === "outcome_verified") return found("verified", "outcome_verified", verdict);
  if (closed) return found("closed", closed.event === "rejected" ? "rejected" : "cancelled", closed);
  // These three are doubts about work that is still open, so an ending settles them.
  if (conditions.evidence_unreachable) return found("uncertain", "evidence_unreachable", report);
  if (expiry <= now) return found("uncertain", "expired", delegated);
  if (conditions.dependency_cancelled) return found("uncertain", "dependency_cancelled", delegated);

  const open = classifyOpen(history, now, overrides);
  const changesAt = Math.min(open.changesAt ?? Number.POSITIVE_INFINITY, unknownFrom, expiry);
  open.changesAt = Number.isFinite(changesAt) ? changesAt : undefined;
  return open;
}

function classifyOpen(history: History, now: number, overrides: LifecycleLimits | undefined): Classification {
  const { verdict, report, accepted, active, delegated, reportedSinceVerdict } = history.attempt;
  const lateFrom = (stamp: Stamp | undefined, limit: keyof LifecycleLimits) =>
    stamp ? stamp.time + limitMs(history, limit, overrides) + 1 : Number.POSITIVE_INFINITY;

  if (verdict && !reportedSinceVerdict) return found("failed_outcome", "outcome_failed", report, verdict);
  const isCompleted = report?.event === "completed";
  const unverifiedFrom = lateFrom(isCompleted ? report : undefined, "verify_seconds");
  if (unverifiedFrom <= now) return found("failed_outcome", "never_verified", report);
  if (report?.event === "waiting") return found("waiting", "waiting", report);
  if (accepted) {
    const stuckFrom = lateFrom(active ?? accepted, "evidence_seconds");
    if (stuckFrom <= now) return { ...found("stuck", "no_progress", active), changesAt: unverifiedFrom };
    const working = found("working", isCompleted ? "verifying" : "active", active);
    return { ...working, changesAt: Math.min(stuckFrom, unverifiedFrom) };
  }
  const orphanedFrom = lateFrom(delegated, "ack_seconds");
  if (orphanedFrom <= now) return found("orphaned", "never_accepted", delegated);
  return { ...found("queued", "delegated", delegated), changesAt: orphanedFrom };
}
