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

/** As `entriesIn`, for ranges that need not be in the order of their terms. */
export async function* entriesOnFrom(
  ledger: LedgerReader,
  ranges: readonly TermRange[],
  pageSize: number,
  start?: IndexEntry,
): AsyncGenerator<IndexEntry> {
  const at = start ? ranges.findIndex(({ from, to }) => from <= start.term && start.term < to) : -1;
  if (at < 0) return yield* entriesIn(ledger, ranges, pageSize, start);
  yield* entriesIn(ledger, ranges.slice(at, at + 1), pageSize, start);
  yield* entriesIn(ledger, ranges.slice(at + 1), pageSize);
}

export async function* entriesIn(...scan: Parameters<typeof pagesIn>): AsyncGenerator<IndexEntry> {
  for await (const page of pagesIn(...scan)) yield* page;
}
