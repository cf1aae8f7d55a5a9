import { expect, test } from "vitest";
import { Search } from "../../../src/broker/queries/search.ts";
import { formatTime, SECOND } from "../../../src/protocol/time.ts";

/** Every tenth receipt begins `job-SEQ`. It counts the receipts that are read. */
function ledgerOf(length, purposes = {}) {
  const receiptAt = (seq) =>
    ledger.extra[seq] ??
    (seq % 10 === 0 ? { handoff: { idempotency_key: `job-${seq}` }, status: { was: null } } : {});
  const ledger = {
    length,
    extra: {},
    read: 0,
    head: async () => ({ seq: ledger.length }),
    scan: async () => [],
    blob: async (name) =>
      Buffer.from(JSON.stringify({ handoff: { purpose: purposes[name.split("/")[1]] ?? "" } })),
    getMany: async (_kind, keys) =>
      keys.map((key) =>
        /^job-\d+0$/.test(key)
          ? { key, from: "owner", to: "builder", terms: { packetSha256: key } }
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

const keysIn = ({ operations }) => operations.map(({ key }) => key);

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
  expect(pages.flatMap(keysIn)).toEqual(keys);
  expect(Math.max(...pages.map(({ read }) => read))).toBeLessThanOrEqual(10_000);
  expect(pages[0].searched_back_to).toBe(formatTime(15_251 * SECOND));
  expect(pages.map((page) => page.searched_back_to !== undefined)).toEqual([true, false, true, false]);
});

test("once it has read ahead, one request finds the oldest work and reads no receipt", async () => {
  const ledger = ledgerOf(25_100, { "job-10": "Mend the roof" });
  const search = new Search(ledger);
  await search.find({ text: "roof" });
  await search.readAhead();
  const [page, ...others] = await allPages(search, ledger, "roof");
  expect([keysIn(page), page.read, others]).toEqual([["job-10"], 0, []]);
});

test("only the newest blocks that fit are remembered, and a whole key is found at any age", async () => {
  const ledger = ledgerOf(15_000);
  const search = new Search(ledger, 400_000);
  await search.readAhead();
  const pages = await allPages(search, ledger, "absent");
  expect(pages).toEqual([{ operations: [], read: expect.any(Number) }]);
  expect(pages[0].read).toBeGreaterThan(2500);
  expect(pages[0].read).toBeLessThan(5000);
  expect(keysIn(await new Search(ledger).find({ text: "job-10" }))[0]).toBe("job-10");
});

test("an amended purpose is found by its new words only", async () => {
  const purposes = { "job-10": "Mend the roof" };
  const ledger = ledgerOf(600, purposes);
  const search = new Search(ledger);
  const find = async (text) => keysIn(await search.find({ text }));
  expect(await find("roof")).toEqual(["job-10"]);
  purposes["job-10"] = "Mend the gate";
  ledger.extra[++ledger.length] = { handoff: { idempotency_key: "job-10" }, decision: "amended" };
  expect([await find("roof"), await find("gate")]).toEqual([[], ["job-10"]]);
});

test("work is listed once for a commit that several of its receipts name", async () => {
  const ledger = ledgerOf(900);
  for (const seq of [11, 12, 601])
    ledger.extra[seq] = {
      handoff: { idempotency_key: "job-10" },
      effect: { commit: "0af3".padEnd(40, "c") },
    };
  const find = async (text) => keysIn(await new Search(ledger).find({ text }));
  expect([await find("0AF3c"), await find("af3c"), await find("0af3d")]).toEqual([["job-10"], [], []]);
});
