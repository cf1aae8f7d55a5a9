import { EMPTY_HEAD } from "../ledger/chain.ts";
import type { TermRange } from "../ledger/terms.ts";
import type { Store, StoredHead, StoredReceipt, Writes } from "./store.ts";
import type { ReceiptQuery } from "./types.ts";

export const FIRST_HEAD: StoredHead = { ...EMPTY_HEAD, time: 0, version: 0 };

function applyTo<T>(map: Map<string, T>, changes: ReadonlyMap<string, T | null>): void {
  for (const [key, value] of changes) {
    if (value === null) map.delete(key);
    else map.set(key, value);
  }
}

/** A ledger that lasts as long as the process, or the page. One sequencer at a time may use it. */
export function memoryStore(): Store {
  const records = new Map<string, string>();
  const blobs = new Map<string, Uint8Array>();
  const entries: string[] = [];
  const chain: StoredReceipt[] = [];
  let head = FIRST_HEAD;

  /** The place of the first entry that does not sort before this. */
  function placeOf(entry: string): number {
    let [low, high] = [0, entries.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((entries[middle] ?? "") < entry) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function scan({ from, to }: TermRange, after = "", limit = Number.POSITIVE_INFINITY): string[] {
    const start = Math.max(placeOf(from), placeOf(`${after}\0`));
    return entries.slice(start, Math.min(placeOf(to), start + limit));
  }

  function receipts({ after = 0, before = chain.length + 1, key, newestFirst, limit }: ReceiptQuery) {
    const found: { seq: number; line: string }[] = [];
    const [first, last] = [Math.max(after, 0) + 1, Math.min(before - 1, chain.length)];
    for (let step = 0; step <= last - first && found.length < limit; step++) {
      const receipt = chain[(newestFirst ? last - step : first + step) - 1];
      if (receipt && (key === undefined || receipt.key === key))
        found.push({ seq: receipt.seq, line: receipt.line });
    }
    return found;
  }

  function commit(writes: Writes): void {
    applyTo(records, writes.records);
    applyTo(blobs, writes.blobs);
    for (const [entry, isAdded] of writes.entries) {
      if (isAdded) entries.splice(placeOf(entry), 0, entry);
      else entries.splice(placeOf(entry), 1);
    }
    for (const receipt of writes.receipts) chain.push(receipt);
    head = writes.head;
  }

  const reads = {
    receipts,
    records: (ids: readonly string[]) => ids.map((id) => JSON.parse(records.get(id) ?? "null") ?? undefined),
  };
  return {
    ...reads,
    scan,
    begin: () => ({
      ...reads,
      head,
      entries: (ranges) => ranges.flatMap((range) => scan(range)),
      commit,
      rollback() {},
    }),
    head: () => head,
    blob: (key) => blobs.get(key),
    encode: JSON.stringify,
    close() {},
  };
}
