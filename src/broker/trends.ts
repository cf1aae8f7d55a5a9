import type { ConsoleInput, Trends } from "../api/console.ts";
import { TROUBLED_STATES } from "../api/vocabulary.ts";
import type { BrokerReceipt } from "../lifecycle/announcement.ts";
import { baseCode } from "../protocol/reasons.ts";
import { formatTime, HOUR } from "../protocol/time.ts";
import { distinct } from "../protocol/values.ts";
import type { LedgerReader } from "../store/types.ts";
import { ChainReader } from "./chain-reader.ts";

const WINDOWS = {
  "24h": { periods: 24, hoursEach: 1 },
  "7d": { periods: 28, hoursEach: 6 },
  "30d": { periods: 30, hoursEach: 24 },
};
const HOURS_KEPT = 30 * 24;
/** Times are counted in bins that each end 5% later than the last, so an hour takes little room however busy. */
const BIN_RATIO = 1.05;

type Counts<K> = Map<K, number>;
type Step = keyof Trends["times"];

interface Hour extends Record<Step, Counts<number>> {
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

function spreadOf(bins: Counts<number>): Trends["times"][Step] {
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

/** Sums of the last 30 days' receipts, by the hour. */
export class TrendBook {
  readonly #ledger: LedgerReader;
  readonly #reader: ChainReader;
  readonly #hours = new Map<number, Hour>();

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
    this.#reader = new ChainReader(ledger, (lines) => {
      for (const line of lines) {
        const receipt: BrokerReceipt = JSON.parse(line);
        tally(this.#hourAt(Math.floor(Date.parse(receipt.time) / HOUR)), receipt);
      }
    });
  }

  async over({ window }: ConsoleInput<"trends">): Promise<Trends> {
    await this.#reader.catchUp();
    const { periods, hoursEach } = WINDOWS[window];
    const latest = Math.floor(this.#ledger.now() / HOUR / hoursEach);
    const spans = Array.from({ length: periods }, (_, index) => {
      const first = (latest - periods + 1 + index) * hoursEach;
      const hours = Array.from({ length: hoursEach }, (_, offset) => this.#hours.get(first + offset) ?? []);
      return { start: formatTime(first * HOUR), hours: hours.flat() };
    });
    const all = spans.flatMap(({ hours }) => hours);
    const timesOf = (step: Step) => spreadOf(merged(all.map((hour) => hour[step])));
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
