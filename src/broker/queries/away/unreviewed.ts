import { pinsWholly } from "../../../decide/commit/approvals.ts";
import type { Approval } from "../../../protocol/packet.ts";
import type { LedgerReader } from "../../../store/types.ts";
import { Turns } from "../../turns.ts";
import { receiptPages } from "../chain-reader.ts";
import { type Kinds, kindsUnder } from "../former.ts";
import { countBelow } from "../trends/series.ts";
import { type EffectReceipt, effectOf, isLanding, MAY_BEAR_ON_REVIEWS, Reviews } from "./reviews.ts";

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
  /** The one that was needed last. */
  #registry: { version: number; kinds: Kinds } | undefined;

  constructor(ledger: LedgerReader) {
    this.#ledger = ledger;
  }

  /** How many come after a receipt, and the first of them. */
  after(seq: number, most: number): Promise<{ count: number; first: number[]; asOf: number }> {
    return this.#turns.take("", async () => {
      this.#known ??= { after: seq, last: seq, found: [] };
      const known = this.#known;
      if (seq < known.after) {
        const earlier = await this.#read(new Reviews(), seq, known.after + 1);
        Object.assign(known, { after: seq, found: earlier.found.concat(known.found) });
      }
      const { found, last } = await this.#read(this.#reviews, known.last);
      for (const each of found) known.found.push(each);
      known.last = last;
      const start = countBelow(known.found, seq + 1);
      return { count: known.found.length - start, first: known.found.slice(start, start + most), asOf: last };
    });
  }

  /** Those of a landing's approvals that people gave, by the registry under which it was sent. */
  async ofPeople({ intent }: EffectReceipt, approvals: Approval[]): Promise<Approval[]> {
    if (approvals.length === 0 || intent === undefined) return [];
    const version = (await receiptAt(this.#ledger, intent))?.registry_version ?? 0;
    const known = this.#registry;
    const kinds = known?.version === version ? known.kinds : await kindsUnder(this.#ledger, version);
    this.#registry = { version, kinds };
    return approvals.filter(({ approver }) => kinds.get(approver));
  }

  async #read(reviews: Reviews, after: number, before?: number) {
    const read = { found: [] as number[], last: after };
    for await (const { lines, last } of receiptPages(this.#ledger, after, before)) {
      for (const line of lines.filter((each) => MAY_BEAR_ON_REVIEWS.test(each))) {
        const receipt: EffectReceipt = JSON.parse(line);
        reviews.add(receipt);
        if (isLanding(receipt) && !(await this.#wasReviewed(receipt, reviews))) read.found.push(receipt.seq);
      }
      read.last = last;
    }
    return read;
  }

  async #wasReviewed(landing: EffectReceipt, recent: Reviews): Promise<boolean> {
    const { pins } = effectOf(landing);
    const { approvals = [] } = (await authorisationOf(this.#ledger, landing)) ?? {};
    const whole = approvals.filter((approval) => pinsWholly(approval, pins));
    const exact = await this.ofPeople(landing, whole);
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
