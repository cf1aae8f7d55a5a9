import { type Reason, reason } from "./reasons.ts";

/** A step is a few nanoseconds of work, so this many hold the thread for about ten milliseconds. */
const STEPS_AT_A_TIME = 3_000_000;

export class OutOfSteps extends Error {}

/** A time limit for rules that have no clock. Work is paid for before it is done, and is the same on every machine. */
export class Steps {
  spent = 0;
  #limit: number;

  constructor(limit = STEPS_AT_A_TIME) {
    this.#limit = limit;
  }

  spend(count: number): void {
    this.spent += count;
    if (this.spent > this.#limit) throw new OutOfSteps();
  }

  /** Allows as much again as at the start. */
  renew(): void {
    this.#limit = this.spent + STEPS_AT_A_TIME;
  }
}

export const unlimited = () => new Steps(Number.POSITIVE_INFINITY);

/** What `work` gives, or `otherwise` if it runs out of steps. */
export function unlessOutOfSteps<T>(work: () => T, otherwise: T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof OutOfSteps) return otherwise;
    throw error;
  }
}

export const tooSlow = (work: string): Reason =>
  reason("time_limit_exceeded", `${work} takes too long; use fewer or shorter paths and patterns`);

const STEPS_IN_A_SLICE = 1_000_000;
/** Some seconds of work. */
const STEPS_IN_ALL = 2_000_000_000;

/** A pure rule that may take long. Each `yield` is a place where its caller can serve other requests. */
export type Sliced<T> = Generator<undefined, T, undefined>;

/** For a rule that keeps within its own steps. */
export function* inOneSlice<T>(rule: (steps: Steps) => T): Sliced<T> {
  const steps = new Steps();
  const result = rule(steps);
  if (steps.spent > STEPS_IN_A_SLICE) yield;
  return result;
}

/** Throws `OutOfSteps` if one item, or all of them together, take too long. */
export function* mapInSlices<T>(
  items: readonly string[],
  prepare: (steps: Steps) => (item: string) => T,
): Sliced<T[]> {
  const steps = new Steps();
  const map = prepare(steps);
  const results: T[] = [];
  let sliceEnd = STEPS_IN_A_SLICE;
  for (const item of items) {
    if (steps.spent > STEPS_IN_ALL) throw new OutOfSteps();
    if (steps.spent > sliceEnd) {
      yield;
      sliceEnd = steps.spent + STEPS_IN_A_SLICE;
    }
    steps.renew();
    results.push(map(item));
  }
  return results;
}
