import type { TermRange } from "../../ledger/terms.ts";
import type { IndexEntry, LedgerReader } from "../../store/types.ts";

/** The index entries of some ranges in turn, read a page at a time. */
export async function* pagesIn(
  ledger: LedgerReader,
  ranges: readonly TermRange[],
  pageSize: number,
  start?: IndexEntry,
): AsyncGenerator<IndexEntry[]> {
  for (const range of ranges) {
    if (start && start.term >= range.to) continue;
    let after = start && start.term >= range.from ? start : undefined;
    for (let isFull = true; isFull; ) {
      const page = await ledger.scan(range, { limit: pageSize, after });
      if (page.length > 0) yield page;
      after = page.at(-1);
      isFull = page.length === pageSize;
    }
  }
}

export async function* entriesIn(...scan: Parameters<typeof pagesIn>): AsyncGenerator<IndexEntry> {
  for await (const page of pagesIn(...scan)) yield* page;
}
