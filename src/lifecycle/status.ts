import type { Status } from "../api/views.ts";
import type { LifecycleLimits } from "../protocol/policy.ts";
import { formatTime } from "../protocol/time.ts";
import { CAUSES } from "./causes.ts";
import { classify } from "./classify.ts";
import type { History } from "./history.ts";

/** An operation's state as people and programs are shown it, whether it comes from a broker or from files. */
export function statusOf(
  operationId: string,
  history: History,
  now: number,
  overrides?: LifecycleLimits,
): Status {
  const { state, cause, evidence } = classify(history, now, overrides);
  const { meaning, response } = CAUSES[cause];
  const { attempt } = history;
  const waitingFor = state === "waiting" ? attempt.report?.reason : undefined;
  const why = cause === "cancelled" ? attempt.closed?.reason : undefined;
  const summary = why ? `${meaning}: ${why}` : meaning;
  return {
    operation_id: operationId,
    handoff_id: attempt.id,
    state,
    cause,
    summary: waitingFor === undefined ? summary : `${meaning} ${waitingFor}`,
    response,
    waiting_for: waitingFor,
    attempts: history.attempts,
    expected_artifact: attempt.expected,
    trace_id: attempt.traceId,
    evidence: evidence.map(({ event, time, actor, reason }) => ({
      event,
      time: formatTime(time),
      actor,
      reason,
    })),
  };
}
