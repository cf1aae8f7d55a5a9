import { type Trends, type TrendsQuery, WINDOW_MS } from "../../../api/trends.ts";
import { receiptTime } from "../../../decide/core/clock.ts";
import { type ClockStep, CONTROL } from "../../../decide/core/records.ts";
import type { BrokerReceipt } from "../../../lifecycle/announcement.ts";
import { formatTime, HOUR } from "../../../protocol/time.ts";
import type { LedgerReader } from "../../../store/types.ts";
import { Turns } from "../../turns.ts";
import { receiptPages } from "../chain-reader.ts";
import { type Asks, NO_ASKS, withAsks } from "./asks.ts";
import { endsTask, TrendFacts } from "./facts.ts";
import { periodStarts } from "./periods.ts";

/** What a task has asked is kept until it ends. One that is forgotten has its own receipts read then. */
const MAX_OPEN_TASKS = 20_000;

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

/** What has been read: the receipts from the time `from` on, which are those above `after` and up to `last`. */
interface Reading {
  from: number;
  /** When it was last brought up to date. */
  until: number;
  after: number;
  last: number;
  /** The clock's steps back that its times allow for. */
  steps: readonly ClockStep[];
  facts: TrendFacts;
  open: Map<string, Asks>;
}

/** Keeps the facts of the widest window that has been asked for, so that a later request reads only new receipts. */
export class TrendBook {
  readonly #ledger: LedgerReader;
  readonly #turns = new Turns();
  #reading: Reading | undefined;

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
  }

  over({ window, zone = "UTC" }: TrendsQuery, isAgent = (_name: string) => false): Promise<Trends> {
    return this.#turns.take("", async () => {
      const { facts, until } = await this.#read(WINDOW_MS[window]);
      const from = until - WINDOW_MS[window];
      const starts = periodStarts(from, until, window === "24h" ? "hour" : "day", zone);
      return {
        from: formatTime(from),
        until: formatTime(until),
        zone,
        ...(await facts.sum(starts, isAgent)),
      };
    });
  }

  async #read(length: number): Promise<Reading> {
    const ledger = this.#ledger;
    const known = this.#reading;
    // A read that fails leaves facts of no known extent, and the next request starts afresh.
    this.#reading = undefined;
    const reading = await this.#readingFrom(ledger.now() - length, known);
    for await (const { lines, last } of receiptPages(ledger, reading.last)) {
      for (const line of lines) {
        const receipt: BrokerReceipt = JSON.parse(line);
        const asks = follow(reading.open, receipt);
        const asked = endsTask(receipt) ? (asks ?? (await this.#asksUpTo(receipt))).of : undefined;
        reading.facts.add(receipt, receiptTime(receipt.seq, receipt.time, reading.steps), asked);
      }
      reading.last = last;
    }
    reading.until = ledger.now();
    const oldest = reading.until - WINDOW_MS["30d"];
    if (reading.from < oldest - HOUR) {
      await reading.facts.dropBefore(oldest);
      reading.from = oldest;
    }
    this.#reading = reading;
    return reading;
  }

  /** Receipts are folded in order, so a window that reaches earlier ones is read from its start. */
  async #readingFrom(from: number, known: Reading | undefined): Promise<Reading> {
    const steps = (await this.#ledger.get("control", CONTROL))?.clockSteps ?? [];
    const isUsable = known?.steps.length === steps.length && from <= known.until;
    if (isUsable && known.from <= from) return known;
    const after = await lastBefore(this.#ledger, from, steps);
    if (isUsable && after === known.after) return { ...known, from };
    return { from, until: from, after, last: after, steps, facts: new TrendFacts(), open: new Map() };
  }

  /** For a task that began before what has been read. */
  async #asksUpTo({ seq, handoff }: BrokerReceipt): Promise<Asks> {
    let asks = NO_ASKS;
    for await (const { lines } of receiptPages(this.#ledger, 0, seq + 1, handoff?.idempotency_key))
      for (const line of lines) asks = withAsks(asks, JSON.parse(line));
    return asks;
  }
}

/** What this receipt's task has asked so far, if it has been followed from its first receipt. */
function follow(open: Map<string, Asks>, receipt: BrokerReceipt): Asks | undefined {
  const key = receipt.handoff?.idempotency_key;
  if (key === undefined) return undefined;
  const before = receipt.status?.was === null ? NO_ASKS : open.get(key);
  const asks = before && withAsks(before, receipt);
  if (!asks || endsTask(receipt)) open.delete(key);
  else if (open.has(key) || open.size < MAX_OPEN_TASKS) open.set(key, asks);
  return asks;
}
