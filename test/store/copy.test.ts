import { describe, expect, test } from "vitest";
import { copyLedger } from "../../src/store/copy.ts";
import {
  count,
  decide,
  expectChain,
  failing,
  OWNED,
  open,
  owning,
  place,
  put,
  SQL_STORES,
  times,
} from "./support.ts";

const PAIRS = SQL_STORES.flatMap((from) => SQL_STORES.map((to) => [from, to]));

describe.each(PAIRS)("from %s to %s", (fromStore, toStore) => {
  async function served(receipts = 3) {
    const [from, to] = [await place(fromStore), await place(toStore)];
    const source = await open(from);
    await times(receipts, () => source.submit(count));
    return { from, to, source };
  }

  test("everything is copied as of one moment, while the source is written to", async () => {
    const { from, to, source } = await served(1100);
    await source.submit(put, ["k", owning("x")]);
    await source.submit(decide, { changes: [{ kind: "blob", key: "b", value: Buffer.from([0, 255]) }] });
    const [later, lines] = [[], []];
    const head = await copyLedger(from, to, {
      onReceipt: (line) => lines.push(line),
      onProgress: () => later.push(source.submit(count)),
    });
    expect(await later[0]).toBe(1101);
    const copy = await open(to, { create: false });
    expect([head, lines.length]).toEqual([await copy.head(), 1100]);
    expect(await copy.scan(OWNED, { limit: 9 })).toMatchObject([{ key: "k" }]);
    expect([...(await copy.blob("b"))]).toEqual([0, 255]);
    expect(await copy.submit(count)).toBe(1101);
    await expectChain(copy, 1101);
  });

  test("an aborted move leaves no ledger, and the source at work", async () => {
    const { from, to, source } = await served();
    await expect(copyLedger(from, to, { move: true, onHead: () => JSON.parse("{") })).rejects.toThrow(
      SyntaxError,
    );
    await failing(open(to, { create: false }), "ledger_missing");
    expect(await source.submit(count)).toBe(4);
    expect((await copyLedger(from, to)).seq).toBe(4);
  });

  test("a ledger that was moved can never fork the chain", async () => {
    const { from, to, source } = await served();
    await copyLedger(from, to, { move: true });
    await failing(source.submit(count), "ledger_moved");
    const third = await place("sqlite");
    await failing(copyLedger(from, third), "ledger_moved");
    await failing(copyLedger(from, third, { move: true }), "ledger_moved");
    expect(await (await open(to)).submit(count)).toBe(4);
  });

  test("a ledger is never overwritten", async () => {
    const { from, to, source } = await served();
    const target = await open(to);
    await target.submit(count);
    await failing(copyLedger(from, to, { move: true }), "ledger_exists");
    await failing(copyLedger(from, from), "ledger_exists");
    expect([await source.submit(count), await target.submit(count)]).toEqual([4, 2]);
  });
});

test("a JSON file is no target", async () => {
  await failing(copyLedger(await place("sqlite"), await place("json")), "bad_argument");
});
