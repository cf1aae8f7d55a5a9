import { setImmediate as breathe } from "node:timers/promises";
import type { LedgerReader } from "../store/types.ts";
import { Turns } from "./turns.ts";

const PAGE = 250;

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

  /** Reads to the end of the chain, or for this many pages. Other requests are served in between. */
  catchUp(pages = Number.POSITIVE_INFINITY): Promise<void> {
    return this.#turns.take("", async () => {
      for (let page = 0; page < pages; page++) {
        const rows = await this.#ledger.receipts({ after: this.#seq, limit: PAGE });
        await this.#take(rows.map(({ line }) => line));
        this.#seq = rows.at(-1)?.seq ?? this.#seq;
        if (rows.length < PAGE) return;
        await breathe();
      }
    });
  }
}
