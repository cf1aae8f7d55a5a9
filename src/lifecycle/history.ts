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
  /** What best shows who took the work: the first `accepted` that names its actor, or failing that a report. */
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
    const blank = { attempt: newAttempt(event.handoff_id), attempts: 0, dispute: undefined };
    const isInPlace = event.event === "delegated" || event.fault;
    return foldEvent(isInPlace ? blank : disputed(blank, "not_delegated", stamp), event);
  }
  if (event.fault) return disputed(history, event.fault, stamp);
  if (event.event === "resolved") return { ...history, dispute: undefined };
  if (event.event === "delegated") {
    const attempt = newAttempt(event.handoff_id, stamp, event.expected_artifact, event.trace_id);
    const dispute = history.dispute && outlivesAttempt(history.dispute.cause) ? history.dispute : undefined;
    return { ...history, attempt, attempts: history.attempts + 1, dispute };
  }
  if (namesNothing(event)) return history;
  const { attempt } = history;
  if (event.handoff_id !== attempt.id) {
    return attempt.accepted && isWork(event.event)
      ? disputed(history, "earlier_attempt_active", stamp)
      : history;
  }
  const next = { ...history, attempt: advance(attempt, stamp) };
  const cause = disagreement(attempt, next.attempt, event);
  return cause ? disputed(next, cause, stamp) : next;
}

/** Every member is there from the start: objects of one shape are copied several times faster. */
function newAttempt(id: string, delegated?: Stamp, expected?: string, traceId?: string): Attempt {
  return {
    id,
    delegated,
    expected,
    traceId,
    accepted: undefined,
    active: undefined,
    report: undefined,
    verdict: undefined,
    reportedSinceVerdict: false,
    closed: undefined,
  };
}

/** Such a `waiting` is ignored. */
export function namesNothing({ event, reason }: Pick<Stamp, "event" | "reason">): boolean {
  return event === "waiting" && !reason?.trim();
}

export function isWork(event: EventName): boolean {
  return event === "accepted" || event === "progress" || event === "waiting" || event === "completed";
}

/** A doubt about one attempt's own records ends with that attempt. The others stand until `resolved`. */
function outlivesAttempt(cause: DisputeCause): boolean {
  return cause === "not_delegated" || cause === "earlier_attempt_active" || cause === "untrusted_writer";
}

/** The first dispute is kept, unless the new one would outlive it. */
function disputed(history: History, cause: DisputeCause, stamp: Stamp): History {
  const { dispute } = history;
  const isKept = dispute && (outlivesAttempt(dispute.cause) || !outlivesAttempt(cause));
  return isKept ? history : { ...history, dispute: { cause, stamp } };
}

/** The receiver's own word is no verdict, whichever of the two events was written first. */
function isSelfVerified(worker: Stamp | undefined, verdict: Stamp | undefined): boolean {
  return (
    verdict?.event === "outcome_verified" && verdict.actor !== undefined && verdict.actor === worker?.actor
  );
}

function disagreement(before: Attempt, after: Attempt, event: TimedEvent): DisputeCause | undefined {
  const { accepted, verdict, expected } = before;
  if (event.event === "accepted" && accepted?.event === "accepted") {
    if (accepted.actor && event.actor && accepted.actor !== event.actor) return "two_acceptors";
  }
  if (isSelfVerified(accepted, event) || isSelfVerified(after.accepted, verdict)) return "self_verified";
  return expected && event.expected_artifact && expected !== event.expected_artifact
    ? "artifact_differs"
    : undefined;
}

const weightAsAcceptance = ({ event, actor }: Stamp) => (actor ? 2 : 0) + (event === "accepted" ? 1 : 0);

function advance(attempt: Attempt, stamp: Stamp): Attempt {
  const next = { ...attempt };
  const { event } = stamp;
  if (event === "rejected") next.closed ??= stamp;
  else if (event === "cancelled") next.closed = next.closed?.event === "cancelled" ? next.closed : stamp;
  else if (!isWork(event)) {
    if (isSelfVerified(attempt.accepted, stamp)) return attempt;
    next.verdict = stamp;
    next.reportedSinceVerdict = false;
  } else {
    if (!next.accepted || weightAsAcceptance(stamp) > weightAsAcceptance(next.accepted))
      next.accepted = stamp;
    if (isSelfVerified(next.accepted, next.verdict)) next.verdict = undefined;
    if (event !== "waiting") next.active = stamp;
    if (event !== "accepted") {
      next.report = stamp;
      next.reportedSinceVerdict = true;
    }
  }
  return next;
}
