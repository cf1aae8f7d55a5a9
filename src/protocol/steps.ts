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
