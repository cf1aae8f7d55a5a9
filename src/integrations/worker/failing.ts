// A run that fails with no sign of work says more about the command than about the handoff: a model's outage, a key that
// has expired, a typing mistake. These are the rules for that.
import { MINUTE, SECOND } from "../../protocol/time.ts";

/** Such runs of one handoff, in a row. */
export interface Failing {
  count: number;
  /** When the last ended. */
  at: number;
  error: string;
}

const FIRST_PAUSE_MS = 2 * SECOND;
const LONGEST_PAUSE_MS = 10 * MINUTE;
/** After this many, about 11 minutes, the handoff itself may be what the command fails on. */
const SUSPECT_AFTER = 6;

export const FAILING_QUESTION = "The worker's command is failing.";

export const pauseAfter = (count: number) => Math.min(FIRST_PAUSE_MS * 4 ** (count - 1), LONGEST_PAUSE_MS);

/** `workedAt` is when the command last went well on any handoff, which is reason to try at once. */
export const isRetryDue = ({ count, at }: Failing, now: number, workedAt: number) =>
  workedAt > at || now >= at + pauseAfter(count) || now < at;

/** Undefined if the command has gone well on other work since the last failure, so that the fault is this handoff's. */
export function afterFailure(
  before: Failing | undefined,
  { error, now, workedAt }: { error: string; now: number; workedAt: number },
): Failing | undefined {
  if (before && workedAt > before.at) return undefined;
  return { count: (before?.count ?? 0) + 1, at: now, error };
}

/** While the command fails the queue is left alone, but for one second opinion. */
export function mayTakeWork(failing: readonly Failing[], running: number): boolean {
  const [first, second] = failing;
  return !first || (!second && running === 0 && first.count >= SUSPECT_AFTER);
}
