// The command line's part of "approve, and let routine pushes to this branch land".
import type { OutputOf } from "../api/endpoints.ts";
import { resultOf } from "../api/result.ts";
import type { Review } from "../api/review.ts";
import { plansMorePushes, ROUTINE_DAYS, ROUTINE_USES, type RoutineBounds } from "../api/routine.ts";
import { expiryOf } from "../client/compose.ts";
import { WaybillError } from "../protocol/errors.ts";
import { formatTime } from "../protocol/time.ts";

export interface RoutineOptions {
  andRoutine?: boolean;
  uses?: number;
  expires?: string;
}

export function routineBoundsFrom({
  andRoutine,
  uses,
  expires,
}: RoutineOptions): Required<RoutineBounds> | undefined {
  if (andRoutine)
    return { uses: uses ?? ROUTINE_USES, expiresAt: expiryOf(expires ?? `${ROUTINE_DAYS}d`, Date.now()) };
  if (uses === undefined && expires === undefined) return undefined;
  throw new WaybillError("bad_option", "--uses and --expires bound a grant, so they go with --and-routine");
}

export function assertMayGoRoutine({ proposals }: Review): void {
  if (proposals.some(({ may_go_routine }) => may_go_routine)) return;
  throw new WaybillError(
    "bad_option",
    "only pushes to an agent's own branch are routine, and no such push waits here; approve it without --and-routine",
  );
}

export const describeBounds = ({ uses, expiresAt = 0 }: RoutineBounds) =>
  `up to ${uses}, until ${formatTime(expiresAt)}`;

/** What has become of the grant, given the answers to the approval. */
export function describeRoutine(
  review: Review,
  answers: OutputOf<"approve">[],
  bounds: RoutineBounds,
): string[] {
  const answer = answers[review.proposals.findIndex(({ may_go_routine }) => may_go_routine)];
  const later = plansMorePushes(review)
    ? []
    : [
        "This handoff plans no further push, so that counts once it is amended with --pushes, or for later handoffs.",
      ];
  if (answer?.decision === "EXECUTED" && answer.grant) {
    const begun = `Routine pushes to this branch now land with no review: ${describeBounds(bounds)}.`;
    return [begun, ...later, `A denial ends that, and so does: waybill grant revoke ${answer.grant}`];
  }
  const isOver =
    !answer ||
    answer.decision === "EXECUTED" ||
    (answer.decision === "REJECT" && resultOf(answer) === "refused");
  return isOver
    ? ["No grant was made, so later pushes are still reviewed."]
    : [
        `If this lands, routine pushes to its branch land with no review: ${describeBounds(bounds)}.`,
        ...later,
      ];
}
