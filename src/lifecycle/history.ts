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
  /** The id of an attempt that has not been accepted because its receiver is busy with other work. */
  queued_behind_others?: string | null;
  /** The clock has stepped back to this time, so no event so far counts as later. It acts once, and is not kept. */
  no_later_than?: number;
}

/** All that an operation's events amount to. Its size does not grow with them. */
export interface History {
  /** The attempt delegated last. */
  attempt: Attempt;
  attempts: number;
  dispute?: { cause: DisputeCause; stamp: Stamp } | undefined;
  conditions?: Conditions;
}

/** Takes events in order, each attempt's `delegated` once and first. The history that is given stays as it was. */
export function foldEvent(history: History | undefined, event: TimedEvent): History {
  return foldInPlace(history && { ...history, attempt: { ...history.attempt } }, event);
}

/** The same for all of an operation's events, with no copy for each. */
export function foldEvents(events: readonly TimedEvent[]): History | undefined {
  return events.reduce<History | undefined>(foldInPlace, undefined);
}

const STAMPS = ["delegated", "accepted", "active", "report", "verdict", "closed"] as const;

/** The history with each later event moved to this time. If there is none, it is the same object. */
export function noLaterThan(history: History, time: number): History {
  let moved = history;
  for (const name of STAMPS) {
    const stamp = history.attempt[name];
    if (stamp && stamp.time > time)
      moved = { ...moved, attempt: { ...moved.attempt, [name]: { ...stamp, time } } };
  }
  const { dispute } = history;
  return dispute && dispute.stamp.time > time
    ? { ...moved, dispute: { ...dispute, stamp: { ...dispute.stamp, time } } }
    : moved;
}

function foldInPlace(given: History | undefined, event: TimedEvent): History {
  const stamp: Stamp = { event: event.event, time: event.time, actor: event.actor, reason: event.reason };
  const history = given ?? { attempt: newAttempt(event.handoff_id), attempts: 0, dispute: undefined };
  if (!given && event.event !== "delegated" && !event.fault) dispute(history, "not_delegated", stamp);
  const cause = event.fault ?? take(history, event, stamp);
  if (cause) dispute(history, cause, stamp);
  return history;
}

/** Changes the history, and says how the event disagrees with it, if it does. */
function take(history: History, event: TimedEvent, stamp: Stamp): DisputeCause | undefined {
  const { attempt } = history;
  if (event.event === "resolved") history.dispute = undefined;
  else if (event.event === "delegated") {
    history.attempt = newAttempt(event.handoff_id, stamp, event.expected_artifact, event.trace_id);
    history.attempts++;
    if (!history.dispute || !outlivesAttempt(history.dispute.cause)) history.dispute = undefined;
  } else if (namesNothing(event)) return undefined;
  else if (event.handoff_id === attempt.id) {
    const { accepted, verdict } = attempt;
    advance(attempt, stamp);
    return disagreement({ accepted, verdict }, attempt, event);
  } else if (attempt.accepted && isWork(event.event)) return "earlier_attempt_active";
  return undefined;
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
function dispute(history: History, cause: DisputeCause, stamp: Stamp): void {
  const first = history.dispute;
  const isKept = first && (outlivesAttempt(first.cause) || !outlivesAttempt(cause));
  if (!isKept) history.dispute = { cause, stamp };
}

/** The receiver's own word is no verdict, whichever of the two events was written first. */
function isSelfVerified(worker: Stamp | undefined, verdict: Stamp | undefined): boolean {
  return (
    verdict?.event === "outcome_verified" && verdict.actor !== undefined && verdict.actor === worker?.actor
  );
}

function disagreement(
  before: Pick<Attempt, "accepted" | "verdict">,
  after: Attempt,
  event: TimedEvent,
): DisputeCause | undefined {
  const { accepted, verdict } = before;
  const { expected } = after;
  if (event.event === "accepted" && accepted?.event === "accepted") {
    if (accepted.actor && event.actor && accepted.actor !== event.actor) return "two_acceptors";
  }
  if (isSelfVerified(accepted, event) || isSelfVerified(after.accepted, verdict)) return "self_verified";
  return expected && event.expected_artifact && expected !== event.expected_artifact
    ? "artifact_differs"
    : undefined;
}

const weightAsAcceptance = ({ event, actor }: Stamp) => (actor ? 2 : 0) + (event === "accepted" ? 1 : 0);

function advance(attempt: Attempt, stamp: Stamp): void {
  const { event } = stamp;
  if (event === "rejected") attempt.closed ??= stamp;
  else if (event === "cancelled")
    attempt.closed = attempt.closed?.event === "cancelled" ? attempt.closed : stamp;
  else if (!isWork(event)) {
    if (isSelfVerified(attempt.accepted, stamp)) return;
    attempt.verdict = stamp;
    attempt.reportedSinceVerdict = false;
  } else {
    if (!attempt.accepted || weightAsAcceptance(stamp) > weightAsAcceptance(attempt.accepted))
      attempt.accepted = stamp;
    if (isSelfVerified(attempt.accepted, attempt.verdict)) attempt.verdict = undefined;
    if (event !== "waiting") attempt.active = stamp;
    if (event !== "accepted") {
      attempt.report = stamp;
      attempt.reportedSinceVerdict = true;
    }
  }
}
