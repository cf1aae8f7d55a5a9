// What a suite is given, and what it reports.
import type { Seeded } from "./seeded.ts";

/** It runs in a process of its own. */
export type Suite = (bench: Bench) => Promise<void>;

export interface Bench {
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

export interface Row {
  name: string;
  /** The absolute figure, for the reader. */
  measured: string;
  /** What is judged: nearly always a ratio, with its yardstick in `unit`. */
  result?: { value: number; unit: string } & ({ atLeast: number } | { atMost: number });
  /** Resident memory of the process that did the work. It is judged too. */
  peakMb?: number;
}

export const counted = (count: number) => count.toLocaleString("en-US");

export const figure = (value: number) =>
  value >= 100 ? counted(Math.round(value)) : `${Number(value.toPrecision(3))}`;
