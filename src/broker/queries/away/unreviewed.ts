import { pinsWholly } from "../../../decide/commit/approvals.ts";
import type { LedgerReader } from "../../../store/types.ts";
import { Turns } from "../../turns.ts";
import { receiptPages } from "../chain-reader.ts";
import { countBelow } from "../trends/series.ts";
import { type EffectReceipt, effectOf, isLanding, MAY_BEAR_ON_REVIEWS, Reviews } from "./reviews.ts";

type IsAgent = (name: string) => boolean;

export async function receiptAt(ledger: LedgerReader, seq: number): Promise<EffectReceipt | undefined> {
  const [row] = await ledger.receipts({ after: seq - 1, before: seq + 1, limit: 1 });
  return row && JSON.parse(row.line);
}

/** The receipt that holds a landing's approvals and grant. There is none if a restore lost it. */
export async function authorisationOf(ledger: LedgerReader, landing: EffectReceipt) {
  if (landing.approvals) return landing;
  return landing.intent === undefined ? undefined : receiptAt(ledger, landing.intent);
}

/** The receipts of what landed with no review. Each stretch of the chain is read once, and only their numbers are kept. */
export class UnreviewedLandings {
  readonly #ledger: LedgerReader;
  readonly #turns = new Turns();
  readonly #reviews = new Reviews();
  /** Those above `after`, up to `last`. */
  #known: { after: number; last: number; found: number[] } | undefined;

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
  }

  /** How many come after a receipt, and the first of them. */
  after(
    seq: number,
    most: number,
    isAgent: IsAgent,
  ): Promise<{ count: number; first: number[]; asOf: number }> {
    return this.#turns.take("", async () => {
      this.#known ??= { after: seq, last: seq, found: [] };
      const known = this.#known;
      if (seq < known.after) {
        const earlier = await this.#read(new Reviews(), isAgent, seq, known.after + 1);
        Object.assign(known, { after: seq, found: earlier.found.concat(known.found) });
      }
      const { found, last } = await this.#read(this.#reviews, isAgent, known.last);
      for (const each of found) known.found.push(each);
      known.last = last;
      const start = countBelow(known.found, seq + 1);
      return { count: known.found.length - start, first: known.found.slice(start, start + most), asOf: last };
    });
  }

  async #read(reviews: Reviews, isAgent: IsAgent, after: number, before?: number) {
    const read = { found: [] as number[], last: after };
    for await (const { lines, last } of receiptPages(this.#ledger, after, before)) {
      for (const line of lines.filter((each) => MAY_BEAR_ON_REVIEWS.test(each))) {
        const receipt: EffectReceipt = JSON.parse(line);
        reviews.add(receipt);
        if (isLanding(receipt) && !(await this.#wasReviewed(receipt, reviews, isAgent)))
          read.found.push(receipt.seq);
      }
      read.last = last;
    }
    return read;
  }

  async #wasReviewed(landing: EffectReceipt, recent: Reviews, isAgent: IsAgent): Promise<boolean> {
    const { pins } = effectOf(landing);
    const { approvals = [] } = (await authorisationOf(this.#ledger, landing)) ?? {};
    const exact = approvals.filter((approval) => !isAgent(approval.approver) && pinsWholly(approval, pins));
    if (exact.length === 0) return false;
    if (recent.covers(landing, exact)) return true;
    // The review may lie before what has been read.
    const own = new Reviews();
    for await (const { lines } of receiptPages(
      this.#ledger,
      0,
      landing.seq,
      landing.handoff?.idempotency_key,
    ))
      for (const line of lines) own.add(JSON.parse(line));
    return own.covers(landing, exact);
  }
}
