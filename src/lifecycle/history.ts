import type { EventName } from "../api/vocabulary.ts";
import type { LifecycleLimits } from "../protocol/policy.ts";

/** One event, as far as the classifier keeps it. `time` is in epoch milliseconds. */
export interface Stamp {
  event: EventName;
  time: number;
  actor?: string | undefined;
  reason?: string | undefined;
}

export type DisputeCause =
  | "not_delegated"
  | "two_acceptors"
  | "artifact_differs"
  | "earlier_attempt_active"
  | "self_verified"
  | "untrusted_writer";

export interface TimedEvent extends Stamp {
  handoff_id: string;
  expected_artifact?: string | undefined;
  trace_id?: string | undefined;
  /** Set by a reader that has found the event to be out of place. It then counts only as a dispute. */
  fault?: DisputeCause | undefined;
}

export interface Attempt {
  id: string;
  delegated?: Stamp;
  expected?: string | undefined;
  traceId?: string | undefined;
  /** The first `accepted`, or failing that the first report, which shows that somebody took the work. */
  accepted?: Stamp;
  /** The latest `accepted`, `progress` or `completed`. */
  active?: Stamp;
  /** The latest `progress`, `waiting` or `completed`. */
  report?: Stamp;
  verdict?: Stamp | undefined;
  reportedSinceVerdict?: boolean;
  closed?: Stamp;
}

/** What the barrier knows that is no event. Times are epoch milliseconds, and null clears. */
export interface Conditions {
  limits?: LifecycleLimits;
  expires_at?: number;
  /** An effect was started, and counts as unknown from this time unless it is settled. */
  effect_unknown_from?: number | null;
  evidence_unreachable?: boolean;
  dependency_cancelled?: string | null;
}

/** All that an operation's events amount to. Its size does not grow with them. */
export interface History {
  /** The attempt delegated last. */
  attempt: Attempt;
  attempts: number;
  dispute?: { cause: DisputeCause; stamp: Stamp } | undefined;
  conditions?: Conditions;
}

/** Takes events in order, each attempt's `delegated` once and first. */
export function foldEvent(history: History | undefined, event: TimedEvent): History {
  const stamp: Stamp = { event: event.event, time: event.time, actor: event.actor, reason: event.reason };
  if (!history) {
    const blank = { attempt: { id: event.handoff_id }, attempts: event.event === "delegated" ? 0 : 1 };
    return foldEvent(event.event === "delegated" ? blank : disputed(blank, "not_delegated", stamp), event);
  }
  if (event.fault) return disputed(history, event.fault, stamp);
  if (event.event === "resolved") return { ...history, dispute: undefined };
  if (event.event === "delegated") {
    const attempt = {
      id: event.handoff_id,
      delegated: stamp,
      expected: event.expected_artifact,
      traceId: event.trace_id,
    };
    return { ...history, attempt, attempts: history.attempts + 1 };
  }
  if (namesNothing(event)) return history;
  const { attempt } = history;
  if (event.handoff_id !== attempt.id) {
    return attempt.accepted && isWork(event.event)
      ? disputed(history, "earlier_attempt_active", stamp)
      : history;
  }
  const cause = disagreement(attempt, event);
  const next = { ...history, attempt: advance(attempt, stamp) };
  return cause ? disputed(next, cause, stamp) : next;
}

/** Such a `waiting` is ignored. */
export function namesNothing({ event, reason }: Stamp): boolean {
  return event === "waiting" && !reason?.trim();
}

export function isWork(event: EventName): boolean {
  return event === "accepted" || event === "progress" || event === "waiting" || event === "completed";
}

function disputed(history: History, cause: DisputeCause, stamp: Stamp): History {
  return history.dispute ? history : { ...history, dispute: { cause, stamp } };
}

/** The receiver's own word is no verdict, whichever of the two events was written first. */
function isSelfVerified(worker: Stamp | undefined, verdict: Stamp | undefined): boolean {
  return (
    verdict?.event === "outcome_verified" && verdict.actor !== undefined && verdict.actor === worker?.actor
  );
}

function disagreement({ accepted, verdict, expected }: Attempt, event: TimedEvent): DisputeCause | undefined {
  if (event.event === "accepted" && accepted?.event === "accepted") {
    if (accepted.actor && event.actor && accepted.actor !== event.actor) return "two_acceptors";
  }
  if (
    isSelfVerified(accepted, event) ||
    (!accepted && isWork(event.event) && isSelfVerified(event, verdict))
  ) {
    return "self_verified";
  }
  return expected && event.expected_artifact && expected !== event.expected_artifact
    ? "artifact_differs"
    : undefined;
}

function advance(attempt: Attempt, stamp: Stamp): Attempt {
  const next = { ...attempt };
  const { event } = stamp;
  if (event === "rejected" || event === "cancelled") next.closed ??= stamp;
  else if (!isWork(event)) {
    if (isSelfVerified(attempt.accepted, stamp)) return attempt;
    next.verdict = stamp;
    next.reportedSinceVerdict = false;
  } else {
    if (!next.accepted || (event === "accepted" && next.accepted.event !== "accepted")) next.accepted = stamp;
    if (isSelfVerified(next.accepted, next.verdict)) next.verdict = undefined;
    if (event !== "waiting") next.active = stamp;
    if (event !== "accepted") {
      next.report = stamp;
      next.reportedSinceVerdict = true;
    }
  }
  return next;
}
