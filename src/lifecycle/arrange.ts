import { EVENTS } from "../api/vocabulary.ts";
import { SECOND } from "../protocol/time.ts";
import { type DisputeCause, isWork, namesNothing, type TimedEvent } from "./history.ts";
import type { Judge } from "./writers.ts";

/** How far two hosts' clocks may differ before the order of their events counts against them. */
const CLOCK_SKEW = 5 * SECOND;

export const compareText = (a = "", b = "") => (a < b ? -1 : a > b ? 1 : 0);

/** A total order, so that the order of lines cannot matter. The shorter id is first: #9 precedes #10. */
function compareEvents(a: TimedEvent, b: TimedEvent): number {
  return (
    a.time - b.time ||
    EVENTS.indexOf(a.event) - EVENTS.indexOf(b.event) ||
    a.handoff_id.length - b.handoff_id.length ||
    compareText(a.handoff_id, b.handoff_id) ||
    compareText(a.actor, b.actor) ||
    compareText(a.reason, b.reason) ||
    compareText(b.expected_artifact, a.expected_artifact) ||
    compareText(b.trace_id, a.trace_id)
  );
}

interface Course {
  /** Its place among the operation's attempts. */
  rank: number;
  delegated: TimedEvent;
  isOpen: boolean;
  /** Events whose clock put them before the `delegated`. */
  early: TimedEvent[];
}

const faulted = (event: TimedEvent, fault: DisputeCause): TimedEvent => ({ ...event, fault });

/** One operation's events, from any number of clocks, as `foldEvent` takes them. */
export function arrange(events: TimedEvent[], isTrusted: Judge): TimedEvent[] {
  const ordered = verdictsAfterCompletions(inOrderOnce(events));
  const courses = new Map<string, Course>();
  for (const event of ordered) {
    if (event.event !== "delegated" || courses.has(event.handoff_id) || !isTrusted(event)) continue;
    courses.set(event.handoff_id, { rank: courses.size, delegated: event, isOpen: false, early: [] });
  }
  // With no `delegated` at all, the fold disputes the first attempt but follows it, for `resolved` to reveal.
  const followed = courses.size === 0 ? ordered[0]?.handoff_id : undefined;
  const arranged: TimedEvent[] = [];
  const place = overlapJudge(arranged);
  for (const event of ordered) {
    const course = courses.get(event.handoff_id);
    if (!isTrusted(event, course?.delegated.actor)) arranged.push(faulted(event, "untrusted_writer"));
    else if (event.event === "resolved") arranged.push(event);
    else if (!course) arranged.push(event.handoff_id === followed ? event : faulted(event, "not_delegated"));
    else if (event === course.delegated) {
      course.isOpen = true;
      arranged.push(event);
      for (const early of course.early) place(early, course);
    } else if (course.isOpen) place(event, course);
    else course.early.push(event);
  }
  return arranged;
}

/** Appends events of delegated attempts, telling two attempts at work together from two clocks that differ. */
function overlapJudge(arranged: TimedEvent[]): (event: TimedEvent, course: Course) => void {
  let takenRank = -1;
  let takenAt = 0;
  return (event, { rank, delegated }) => {
    if (event.event === "delegated") {
      // Sent again, it is no new attempt, but it can still name another artifact.
      const [first, again] = [delegated.expected_artifact, event.expected_artifact];
      if (first && again && first !== again) arranged.push(faulted(event, "artifact_differs"));
    } else if (!isWork(event.event) || namesNothing(event) || rank === takenRank) arranged.push(event);
    else if (rank > takenRank) {
      takenRank = rank;
      takenAt = Math.max(event.time, delegated.time);
      arranged.push(event);
    } else if (event.time > takenAt + CLOCK_SKEW) arranged.push(faulted(event, "earlier_attempt_active"));
  };
}

function inOrderOnce(events: TimedEvent[]): TimedEvent[] {
  let last: TimedEvent | undefined;
  return events.toSorted(compareEvents).filter((event) => {
    const isNew = !last || compareEvents(last, event) !== 0;
    last = event;
    return isNew;
  });
}

/** A failure with no `completed` to answer, just before one, is its verdict from a slower clock. */
function verdictsAfterCompletions(sorted: TimedEvent[]): TimedEvent[] {
  const latest = new Map<string, TimedEvent>();
  const moved = new Set<TimedEvent>();
  const ordered: TimedEvent[] = [];
  const answers = new Set<TimedEvent>();
  for (const event of sorted) {
    ordered.push(event);
    if (event.event !== "completed" && !event.event.startsWith("outcome_")) continue;
    const before = latest.get(event.handoff_id);
    latest.set(event.handoff_id, event);
    if (before?.event === "completed") answers.add(event);
    const isEarly = before?.event === "outcome_failed" && !answers.has(before);
    if (event.event === "completed" && isEarly && event.time - before.time <= CLOCK_SKEW) {
      answers.add(before);
      ordered.push(before);
      moved.add(before);
      latest.set(event.handoff_id, before);
    }
  }
  // Each moved verdict now stands twice, and loses its first place.
  return ordered.filter((event) => !moved.delete(event));
}
