// What a suite is given, and what it reports.
import type { Timing } from "./measure.ts";
import type { Seeded } from "./seeded.ts";

/** A file in this folder adds one with `export const suite: Suite`. It runs in a process of its own. */
export interface Suite {
  /** Keeps it out of the default run. */
  onlyWhenNamed?: boolean;
  /** It has no ledger, or its targets name one, so `--store` means nothing to it. */
  ignoresStore?: boolean;
  run(bench: Bench): Promise<void>;
}

export const STORES = ["sqlite", "postgres"] as const;
export type StoreName = (typeof STORES)[number];

export interface Bench {
  /** What `makeHome` keeps a ledger in. */
  store: StoreName;
  /** The source of every input. */
  seeded: Seeded;
  /** A size that follows `--scale`. */
  scaled(size: number): number;
  /** A number of samples, or a size that a target states: a scale under 1 shrinks it, and none enlarges it. */
  upTo(size: number, least?: number): number;
  /** A new empty folder, removed with the suite. */
  folder(name: string): string;
  /** Runs when the suite ends, last first. */
  defer(cleanUp: () => unknown): void;
  report(row: Row): void;
}

export interface Target {
  atLeast?: number | undefined;
  atMost?: number | undefined;
}

export interface Row extends Target {
  name: string;
  timing?: Timing | undefined;
  /** What the target applies to: nearly always a ratio, with its yardstick in `unit`. */
  value?: number | undefined;
  unit?: string | undefined;
  /** Resident memory of the process that did the work. */
  peakMb?: number | undefined;
  peakLimitMb?: number | undefined;
}

export const MEMORY_LIMIT_MB = 250;

export const counted = (count: number) => count.toLocaleString("en-US");

/** Undefined for a row that has no target. A figure that could not be measured meets none. */
export function isMet({ value = Number.NaN, peakMb = Number.NaN, atLeast, atMost, peakLimitMb }: Row) {
  const tests = [
    atLeast === undefined ? undefined : value >= atLeast,
    atMost === undefined ? undefined : value <= atMost,
    peakLimitMb === undefined ? undefined : peakMb < peakLimitMb,
  ].filter((test) => test !== undefined);
  return tests.length === 0 ? undefined : tests.every(Boolean);
}
