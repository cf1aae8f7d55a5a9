import { giveWay } from "../../../node/give-way.ts";

const VALUES_AT_ONCE = 20_000;

/** How many of these rising numbers are below a bound. */
export function countBelow(rising: readonly number[], bound: number): number {
  let [low, high] = [0, rising.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((rising[middle] ?? bound) < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Measurements in the order of their times. Plain lists of numbers take 16 bytes for each. */
export class Series {
  readonly #times: number[] = [];
  readonly #values: number[] = [];

  add(time: number, value: number): void {
    this.#times.push(time);
    this.#values.push(value);
  }

  since(from: number): number[] {
    return this.#values.slice(countBelow(this.#times, from));
  }

  dropBefore(time: number): void {
    const stale = countBelow(this.#times, time);
    this.#times.splice(0, stale);
    this.#values.splice(0, stale);
  }
}

/**
 * The nearest-rank percentile of some whole numbers: the least that at least this many in a hundred do not exceed.
 * It is found by halving the range, since a sort could not let other requests in.
 */
export async function percentile(values: readonly number[], percent: number): Promise<number> {
  const rank = Math.ceil((percent * values.length) / 100);
  let [low, high] = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (let guess = values[0] ?? 0; low < high; guess = Math.floor((low + high) / 2)) {
    const { within, below, above, least, most } = await splitAt(values, guess);
    [low, high] = within >= rank ? [Math.max(low, least), below] : [above, Math.min(high, most)];
  }
  return low;
}

/** How many values do not exceed a bound, the nearest on each side of it, and the two extremes. */
async function splitAt(values: readonly number[], bound: number) {
  const split = { within: 0, below: -Infinity, most: -Infinity, above: Infinity, least: Infinity };
  for (let start = 0; start < values.length; start += VALUES_AT_ONCE) {
    const end = Math.min(values.length, start + VALUES_AT_ONCE);
    for (let index = start; index < end; index++) {
      const value = values[index] ?? bound;
      split.least = Math.min(split.least, value);
      split.most = Math.max(split.most, value);
      if (value > bound) split.above = Math.min(split.above, value);
      else {
        split.within++;
        split.below = Math.max(split.below, value);
      }
    }
    await giveWay();
  }
  return split;
}
