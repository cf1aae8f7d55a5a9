import { expect, test, vi } from "vitest";
import { Search } from "../../../src/broker/queries/search.ts";
import { formatTime, SECOND } from "../../../src/protocol/time.ts";

vi.mock("../../../src/broker/queries/views.ts", () => ({ viewOf: ({ key }) => key }));

/** Every tenth receipt begins `job-SEQ`. It counts the receipts that are read. */
function ledgerOf(length, purposes = {}) {
  const receiptAt = (seq) =>
    ledger.extra[seq] ??
    (seq % 10 === 0 ? { handoff: { idempotency_key: `job-${seq}` }, status: { was: null } } : {});
  const ledger = {
    length,
    extra: {},
    read: 0,
    now: () => 0,
    head: async () => ({ seq: ledger.length }),
    getMany: async (_kind, keys) =>
      keys.map((key) =>
        /^job-\d+0$/.test(key)
          ? { key, from: "owner", to: "builder", terms: { summary: purposes[key] } }
          : undefined,
      ),
    async receipts({ after, limit }) {
      const seqs = Array.from({ length: Math.min(limit, ledger.length - after) }, (_, at) => after + at + 1);
      ledger.read += seqs.length;
      return seqs.map((seq) => ({
        seq,
        line: JSON.stringify({ seq, time: formatTime(seq * SECOND), ...receiptAt(seq) }),
      }));
    },
  };
  return ledger;
}

async function allPages(search, ledger, text) {
  const pages = [];
  for (let after: number | undefined; pages.length === 0 || after; after = Number(pages.at(-1).next)) {
    ledger.read = 0;
    pages.push({ ...(await search.find({ text, after })), read: ledger.read });
  }
  return pages;
}

test("a search reads a bounded part of the chain, says so, and misses nothing across its pages", async () => {
  const seqs = [25_000, ...Array.from({ length: 70 }, (_, index) => 15_300 - index * 10), 10];
  const keys = seqs.map((seq) => `job-${seq}`);
  const ledger = ledgerOf(25_100, Object.fromEntries(keys.map((key) => [key, "Mend the roof"])));
  const pages = await allPages(new Search(ledger), ledger, "roo");
  expect(pages.flatMap(({ operations }) => operations)).toEqual(keys);
  expect(Math.max(...pages.map(({ read }) => read))).toBeLessThanOrEqual(10_000);
  expect(pages[0].searched_back_to).toBe(formatTime(15_251 * SECOND));
  expect(pages.map((page) => page.searched_back_to !== undefined)).toEqual([true, false, true, false]);
});

test("only the newest 100,000 receipts are remembered, and a whole key is found at any age", async () => {
  const ledger = ledgerOf(105_000);
  const search = new Search(ledger);
  const pages = await allPages(search, ledger, "job-104990");
  expect(pages.flatMap(({ operations }) => operations)).toEqual(["job-104990"]);
  expect(await allPages(search, ledger, "absent")).toEqual([{ operations: [], read: 5000 }]);
  expect((await new Search(ledger).find({ text: "job-10" })).operations[0]).toBe("job-10");
});

test("an amended purpose is found by its new words only", async () => {
  const purposes = { "job-10": "Mend the roof" };
  const ledger = ledgerOf(600, purposes);
  const search = new Search(ledger);
  const find = async (text) => (await search.find({ text })).operations;
  expect(await find("roof")).toEqual(["job-10"]);
  purposes["job-10"] = "Mend the gate";
  ledger.extra[++ledger.length] = { handoff: { idempotency_key: "job-10" }, decision: "amended" };
  expect([await find("roof"), await find("gate")]).toEqual([[], ["job-10"]]);
});
