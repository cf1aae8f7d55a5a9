import { setImmediate as breathe } from "node:timers/promises";
import type { LedgerReader } from "../../store/types.ts";
import { Turns } from "../turns.ts";

const PAGE = 250;

/** The receipts above `after` and below `before`. Other requests are served between the pages. */
export async function* receiptPages(ledger: LedgerReader, after: number, before?: number) {
  for (let last = after; ; await breathe()) {
    const rows = await ledger.receipts({ after: last, before, limit: PAGE });
    last = rows.at(-1)?.seq ?? last;
    yield { lines: rows.map(({ line }) => line), last };
    if (rows.length < PAGE) return;
  }
}

/** Hands each receipt to `take` once and in order, so that what is folded from the chain costs only what is new. */
export class ChainReader {
  readonly #ledger: LedgerReader;
  readonly #take: (lines: string[]) => void | Promise<void>;
  readonly #turns = new Turns();
  #seq = 0;

  constructor(ledger: LedgerReader, take: (lines: string[]) => void | Promise<void>) {
    this.#ledger = ledger;
    this.#take = take;
  }

  /** Reads to the end of the chain, or for this many pages. */
  catchUp(pages = Number.POSITIVE_INFINITY): Promise<void> {
    return this.#turns.take("", async () => {
      let read = 0;
      for await (const { lines, last } of receiptPages(this.#ledger, this.#seq)) {
        await this.#take(lines);
        this.#seq = last;
        if (++read >= pages) return;
      }
    });
  }
}
