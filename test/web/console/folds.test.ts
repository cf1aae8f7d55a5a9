import { expect, test } from "vitest";
import { receiptPage } from "../../../src/broker/queries/chain-view.ts";
import { TrendBook } from "../../../src/broker/queries/trends/book.ts";
import { DAY, formatTime, HOUR } from "../../../src/protocol/time.ts";

const NOW = Date.parse("2030-01-31T12:30:00Z");

/** A chain's lines behind the ledger's own query, counting how many are read. */
function chainOf(receipts) {
  const ledger = {
    read: 0,
    now: () => NOW,
    get: async () => undefined,
    head: async () => ({ seq: receipts.length }),
    async receipts({ after = 0, before = Number.POSITIVE_INFINITY, newestFirst, limit }) {
      const rows = receipts
        .map(({ ago = 0, ...members }, index) => ({
          seq: index + 1,
          line: JSON.stringify({
            seq: index + 1,
            time: formatTime(NOW - ago),
            kind: "effect",
            reasons: [],
            handoff: { idempotency_key: `k${index}` },
            ...members,
          }),
        }))
        .filter(({ seq }) => seq > after && seq < before);
      const page = (newestFirst ? rows.reverse() : rows).slice(0, limit);
      ledger.read += page.length;
      return page;
    },
  };
  return ledger;
}

test("trends count each receipt once, in its window, and read only what is new", async () => {
  const refused = (...codes) => ({ decision: "denied", reasons: codes.map((code) => ({ code })) });
  const receipts = [
    { ago: 40 * DAY, status: { state: "verified", was: null } },
    { ago: 3 * DAY, status: { state: "verified", was: null }, ...refused("old") },
    { ago: 2 * HOUR, status: { state: "stuck", was: null } },
    { decision: "staged", reasons: [{ code: "approval_missing" }] },
    refused("missing_field:to", "missing_field:from", "expired"),
    refused("expired"),
    { decision: "approval_accepted", waited_ms: 60_000 },
    ...Array.from({ length: 1000 }, (_, index) => ({ latency: { accept: (index + 1) * 10 } })),
  ];
  const ledger = chainOf(receipts);
  const book = new TrendBook(ledger);
  const [day, month] = await Promise.all([book.over({ window: "24h" }), book.over({ window: "30d" })]);
  expect(day.periods.filter(({ verified, troubled }) => verified + troubled > 0)).toEqual([
    { start: "2030-01-31T10:00:00.000Z", verified: 0, troubled: 1, closed: 0 },
  ]);
  expect(month.periods.reduce((sum, { verified }) => sum + verified, 0)).toBe(1);
  expect(day.refusals).toEqual([
    { code: "expired", count: 2 },
    { code: "missing_field", count: 1 },
  ]);
  const { accept, approve, verify } = day.times;
  expect([accept.count, approve.count, verify]).toEqual([1000, 1, null]);
  expect([accept.median, accept.p95, approve.median]).toEqual([5000, 9500, 60_000]);

  receipts.push({ status: { state: "closed", was: null } });
  ledger.read = 0;
  expect((await book.over({ window: "24h" })).periods.at(-1).closed).toBe(1);
  expect(ledger.read).toBe(1);
});

test("trends read their window, however old the ledger and however long since they were last asked for", async () => {
  const verifiedAt = (ago, length) =>
    Array.from({ length }, () => ({ ago, status: { state: "verified", was: null } }));
  const receipts = [...verifiedAt(40 * DAY, 2000), ...verifiedAt(3 * DAY, 300), ...verifiedAt(HOUR, 5)];
  const ledger = chainOf(receipts);
  const book = new TrendBook(ledger);
  async function expectOnly(window, shown, unread) {
    ledger.read = 0;
    const { periods } = await book.over({ window });
    expect(periods.reduce((sum, { verified }) => sum + verified, 0)).toBe(shown);
    expect(ledger.read).toBeLessThanOrEqual(unread + Math.ceil(Math.log2(receipts.length)));
  }
  await expectOnly("24h", 5, 5);
  await expectOnly("7d", 305, 305);
  await expectOnly("30d", 305, 0);
  receipts.push(...verifiedAt(-DAY, 500), ...verifiedAt(-10 * DAY, 2));
  ledger.now = () => NOW + 10 * DAY;
  await expectOnly("24h", 2, 2);
  await expectOnly("30d", 807, 807);
});

test("a filter finds every match across pages, and no request reads the whole chain", async () => {
  const isMatch = (seq) => seq <= 70 || seq === 4500;
  const receipts = Array.from({ length: 5000 }, (_, index) => ({
    decision: isMatch(index + 1) ? "denied" : "undenied",
  }));
  const ledger = chainOf(receipts);
  const found = [];
  let before: number | undefined;
  do {
    ledger.read = 0;
    const page = await receiptPage({ ledger }, { word: "denied", before });
    expect(ledger.read).toBeLessThanOrEqual(2000);
    found.push(...page.lines.map((line) => JSON.parse(line).seq));
    before = page.next;
  } while (before);
  expect(found).toEqual(
    receipts
      .map((_, index) => index + 1)
      .filter(isMatch)
      .reverse(),
  );
});
