import type { ConsoleInput, Trends } from "../../api/console.ts";
import { TROUBLED_STATES } from "../../api/vocabulary.ts";
import { receiptTime } from "../../decide/core/clock.ts";
import { type ClockStep, CONTROL } from "../../decide/core/records.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import { baseCode } from "../../protocol/reasons.ts";
import { formatTime, HOUR } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import type { LedgerReader } from "../../store/types.ts";
import { Turns } from "../turns.ts";
import { receiptPages } from "./chain-reader.ts";

const WINDOWS = {
  "24h": { periods: 24, hoursEach: 1 },
  "7d": { periods: 28, hoursEach: 6 },
  "30d": { periods: 30, hoursEach: 24 },
};
const HOURS_KEPT = 30 * 24;
/** Times are counted in bins that each end 5% later than the last, so an hour takes little room however busy. */
const BIN_RATIO = 1.05;

type Counts<K> = Map<K, number>;
type TrendStep = keyof Trends["times"];

interface Hour extends Record<TrendStep, Counts<number>> {
  outcomes: Counts<string>;
  refusals: Counts<string>;
}

function add<K>(counts: Counts<K>, key: K, amount = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + amount);
}

function merged<K>(all: Counts<K>[]): Counts<K> {
  const sum: Counts<K> = new Map();
  for (const counts of all) for (const [key, amount] of counts) add(sum, key, amount);
  return sum;
}

function spreadOf(bins: Counts<number>): Trends["times"][TrendStep] {
  const sorted = [...bins].sort(([a], [b]) => a - b);
  const count = sorted.reduce((sum, [, amount]) => sum + amount, 0);
  function percentile(share: number): number {
    let below = 0;
    const [bin = 0] =
      sorted.find(([, amount]) => {
        below += amount;
        return below >= share * count;
      }) ?? [];
    return Math.round(BIN_RATIO ** bin);
  }
  return count === 0 ? null : { count, median: percentile(0.5), p95: percentile(0.95) };
}

function tally(hour: Hour, receipt: BrokerReceipt & { waited_ms?: number }): void {
  const { status, decision, reasons, latency, waited_ms } = receipt;
  if (status) add(hour.outcomes, TROUBLED_STATES.includes(status.state) ? "troubled" : status.state);
  // Work that is staged lacks something, and has not been refused.
  if (decision === "denied" || decision === "sent_back") {
    for (const code of distinct(reasons.map((each) => baseCode(each.code)))) add(hour.refusals, code);
  }
  const times = { ...latency, approve: decision === "approval_accepted" ? waited_ms : undefined };
  for (const step of ["accept", "approve", "verify"] as const) {
    const time = times[step];
    if (time !== undefined) add(hour[step], Math.round(Math.log(Math.max(time, 1)) / Math.log(BIN_RATIO)));
  }
}

/** The last receipt before a time, or 0. `receiptTime` never falls, so halving finds it. */
async function lastBefore(ledger: LedgerReader, time: number, steps: readonly ClockStep[]): Promise<number> {
  let [low, high] = [0, (await ledger.head()).seq];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    const [row] = await ledger.receipts({ after: middle - 1, limit: 1 });
    if (row && receiptTime(row.seq, JSON.parse(row.line).time, steps) < time) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Sums of receipts by the hour, from the start of the widest window that has been asked for. */
export class TrendBook {
  readonly #ledger: LedgerReader;
  readonly #turns = new Turns();
  readonly #hours = new Map<number, Hour>();
  /** The clock's steps back that the sums allow for. */
  #steps: readonly ClockStep[] = [];
  /** The times that the sums cover, and the receipts: those above `after`, up to `last`. */
  #summed: { from: number; until: number; after: number; last: number } | undefined;

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
  }

  over({ window }: ConsoleInput<"trends">): Promise<Trends> {
    return this.#turns.take("", async () => {
      const { periods, hoursEach } = WINDOWS[window];
      const earliest = (Math.floor(this.#ledger.now() / HOUR / hoursEach) - periods + 1) * hoursEach;
      await this.#cover(earliest * HOUR);
      return this.#sum(earliest, WINDOWS[window]);
    });
  }

  async #cover(from: number): Promise<void> {
    const steps = (await this.#ledger.get("control", CONTROL))?.clockSteps ?? [];
    if (steps.length !== this.#steps.length) this.#summed = undefined;
    this.#steps = steps;
    const until = this.#ledger.now();
    const known = this.#summed && this.#summed.until >= from ? this.#summed : undefined;
    // A read that fails leaves sums of no known extent, and the next request starts afresh.
    this.#summed = undefined;
    if (!known) this.#hours.clear();
    const after = known && known.from <= from ? known.after : await lastBefore(this.#ledger, from, steps);
    if (known && after < known.after) await this.#add(after, known.after + 1);
    const last = await this.#add(known?.last ?? after);
    this.#summed = { from: Math.min(from, known?.from ?? from), until, after, last };
  }

  /** Gives the last receipt that it read. */
  async #add(after: number, before?: number): Promise<number> {
    let last = after;
    for await (const page of receiptPages(this.#ledger, after, before)) {
      for (const line of page.lines) {
        const receipt: BrokerReceipt = JSON.parse(line);
        tally(this.#hourAt(Math.floor(receiptTime(receipt.seq, receipt.time, this.#steps) / HOUR)), receipt);
      }
      last = page.last;
    }
    return last;
  }

  #sum(earliest: number, { periods, hoursEach }: { periods: number; hoursEach: number }): Trends {
    const spans = Array.from({ length: periods }, (_, index) => {
      const first = earliest + index * hoursEach;
      const hours = Array.from({ length: hoursEach }, (_, offset) => this.#hours.get(first + offset) ?? []);
      return { start: formatTime(first * HOUR), hours: hours.flat() };
    });
    const all = spans.flatMap(({ hours }) => hours);
    const timesOf = (step: TrendStep) => spreadOf(merged(all.map((hour) => hour[step])));
    return {
      periods: spans.map(({ start, hours }) => {
        const {
          verified = 0,
          troubled = 0,
          closed = 0,
        } = Object.fromEntries(merged(hours.map(({ outcomes }) => outcomes)));
        return { start, verified, troubled, closed };
      }),
      refusals: [...merged(all.map(({ refusals }) => refusals))]
        .map(([code, count]) => ({ code, count }))
        .sort((a, b) => b.count - a.count),
      times: { accept: timesOf("accept"), approve: timesOf("approve"), verify: timesOf("verify") },
    };
  }

  #hourAt(number: number): Hour {
    const known = this.#hours.get(number);
    if (known) return known;
    for (const old of this.#hours.keys()) if (old <= number - HOURS_KEPT) this.#hours.delete(old);
    const hour: Hour = {
      outcomes: new Map(),
      refusals: new Map(),
      accept: new Map(),
      approve: new Map(),
      verify: new Map(),
    };
    this.#hours.set(number, hour);
    return hour;
  }
}
