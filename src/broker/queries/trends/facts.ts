import type { Trends } from "../../../api/trends.ts";
import { ENDED_STATES, type OperationState, TROUBLED_STATES } from "../../../api/vocabulary.ts";
import type { BrokerReceipt } from "../../../lifecycle/announcement.ts";
import { giveWay } from "../../../node/give-way.ts";
import { baseCode } from "../../../protocol/reasons.ts";
import { formatTime } from "../../../protocol/time.ts";
import { distinct } from "../../../protocol/values.ts";
import { type Asks, countAsksOfPeople, NO_ASKS } from "./asks.ts";
import { countBelow, percentile, Series } from "./series.ts";

const OUTCOMES = ["verified", "troubled", "closed"] as const;
const ENTRIES_AT_ONCE = 2000;

/**
 * When an operation last had each outcome, and what it had asked for by the time that it last ended.
 * There is one for each operation of a month, so it is kept small: null takes no room, where a number would.
 */
type Outcomes = Record<(typeof OUTCOMES)[number], number | null> & { asked: Asks["of"] };

const MAX_SHARED_LISTS = 1000;

const isSince = (time: number | null, from: number): time is number => time !== null && time >= from;

const isTroubled = (state: OperationState | null) => state !== null && TROUBLED_STATES.includes(state);

export const endsTask = ({ status }: BrokerReceipt) =>
  status !== undefined && ENDED_STATES.includes(status.state);

/** All that the figures need of some receipts. Every window ends now, so an operation's latest outcomes are enough. */
export class TrendFacts {
  readonly #operations = new Map<string, Outcomes>();
  /** Most tasks ask the same of the same people, and so share one list. */
  readonly #lists = new Map<string, Asks["of"]>();
  readonly #refusals = new Map<string, Series>();
  readonly #times = { accept: new Series(), approve: new Series(), verify: new Series() };
  /** The receipt in which the broker last began work for an agent, which it also accepts for it at once. */
  #begun: number | undefined;

  /** Takes receipts in order. `asked` comes with one that ends a task. */
  add(
    receipt: BrokerReceipt & { waited_ms?: number; signed_with?: string },
    time: number,
    asked: Asks["of"] | undefined,
  ): void {
    const { seq, decision, reasons, latency, waited_ms, signed_with } = receipt;
    this.#addOutcome(receipt, time, asked);
    // Work that is staged lacks something, and has not been refused.
    if (decision === "denied" || decision === "sent_back") {
      for (const code of distinct(reasons.map((each) => baseCode(each.code)))) {
        const series = this.#refusals.get(code) ?? new Series();
        this.#refusals.set(code, series);
        series.add(time, 1);
      }
    }
    if (signed_with !== undefined) this.#begun = seq;
    if (latency?.accept !== undefined && this.#begun !== seq - 1)
      this.#times.accept.add(time, latency.accept);
    if (latency?.verify !== undefined) this.#times.verify.add(time, latency.verify);
    if (decision === "approval_accepted" && waited_ms !== undefined) this.#times.approve.add(time, waited_ms);
  }

  #addOutcome({ status, handoff }: BrokerReceipt, time: number, asked: Asks["of"] | undefined): void {
    if (!status || !handoff) return;
    const { state, was } = status;
    // Going from one kind of trouble to another is not running into it.
    const outcome = isTroubled(state) && !isTroubled(was) ? "troubled" : state;
    if (outcome !== "troubled" && outcome !== "verified" && outcome !== "closed") return;
    const key = handoff.idempotency_key;
    const known = this.#operations.get(key) ?? {
      verified: null,
      troubled: null,
      closed: null,
      asked: NO_ASKS.of,
    };
    known[outcome] = time;
    if (asked) known.asked = this.#shared(asked);
    this.#operations.set(key, known);
  }

  #shared(asked: Asks["of"]): Asks["of"] {
    const name = JSON.stringify(asked);
    if (!this.#lists.has(name) && this.#lists.size < MAX_SHARED_LISTS) this.#lists.set(name, asked);
    return this.#lists.get(name) ?? asked;
  }

  async dropBefore(time: number): Promise<void> {
    for (const series of [...this.#refusals.values(), ...Object.values(this.#times)]) series.dropBefore(time);
    await this.#eachOperation((outcomes, key) => {
      if (OUTCOMES.every((outcome) => !isSince(outcomes[outcome], time))) this.#operations.delete(key);
    });
  }

  /** The figures since the first of these starts of periods. */
  async sum(
    starts: readonly number[],
    isAgent: (name: string) => boolean,
  ): Promise<Omit<Trends, "from" | "until" | "zone">> {
    const [from = 0] = starts;
    const periods = starts.map((start) => ({
      start: formatTime(start),
      verified: 0,
      troubled: 0,
      closed: 0,
    }));
    const decisions = { tasks: 0, asked: 0, none: 0, one: 0, more: 0 };
    await this.#eachOperation((outcomes) => {
      for (const outcome of OUTCOMES) {
        const time = outcomes[outcome];
        const period = isSince(time, from) && periods[countBelow(starts, time + 1) - 1];
        if (period) period[outcome]++;
      }
      if (!isSince(outcomes.verified, from) && !isSince(outcomes.closed, from)) return;
      const asked = countAsksOfPeople(outcomes.asked, isAgent);
      decisions.tasks++;
      decisions.asked += asked;
      decisions[asked === 0 ? "none" : asked === 1 ? "one" : "more"]++;
    });
    const refusals = [...this.#refusals]
      .map(([code, series]) => ({ code, count: series.since(from).length }))
      .filter(({ count }) => count > 0)
      .sort((a, b) => b.count - a.count || (a.code < b.code ? -1 : 1));
    const { accept, approve, verify } = this.#times;
    const times = {
      accept: await spreadOf(accept.since(from)),
      approve: await spreadOf(approve.since(from)),
      verify: await spreadOf(verify.since(from)),
    };
    return { periods, refusals, times, decisions };
  }

  async #eachOperation(visit: (outcomes: Outcomes, key: string) => void): Promise<void> {
    let visited = 0;
    for (const [key, outcomes] of this.#operations) {
      visit(outcomes, key);
      if (++visited % ENTRIES_AT_ONCE === 0) await giveWay();
    }
  }
}

async function spreadOf(times: readonly number[]): Promise<Trends["times"]["accept"]> {
  if (times.length === 0) return null;
  return { count: times.length, median: await percentile(times, 50), p95: await percentile(times, 95) };
}
