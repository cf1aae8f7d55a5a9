import { setImmediate as breathe } from "node:timers/promises";
import type { LedgerReader } from "../../store/types.ts";

const PAGE = 250;

/** The receipts above `after` and below `before`, of one operation or of all. Other requests are served between the pages. */
export async function* receiptPages(ledger: LedgerReader, after: number, before?: number, key?: string) {
  for (let last = after; ; await breathe()) {
    const rows = await ledger.receipts({ key, after: last, before, limit: PAGE });
    last = rows.at(-1)?.seq ?? last;
    yield { lines: rows.map(({ line }) => line), last };
    if (rows.length < PAGE) return;
  }
}
