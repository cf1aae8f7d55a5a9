import { describe, expect, test, vi } from "vitest";
import { exactly, term } from "../../src/ledger/terms.ts";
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
  receiptFor,
  SQL_STORES,
  signers,
  time,
  times,
  upTo,
  verify,
} from "./support.ts";

const find = (state, range) => decide(state, { answer: state.find([range]) });
const under = (path) => exactly(term("owns", "to:builder", path));

describe.each(["memory", "json", ...SQL_STORES])("records in %s", (store) => {
  const opened = async (options?) => open(await place(store), { sealing: undefined, ...options });

  test("any key is ordinary, and null deletes", async () => {
    const ledger = await opened();
    const keys = ["__proto__", "_corrupt", "constructor", "a/b", "'; --", "é😀", "two\nlines", "7"];
    await times(keys.length, (epoch) => ledger.submit(put, [keys[epoch], { epoch }]));
    expect(await ledger.getMany("claim", keys)).toEqual(keys.map((_, epoch) => ({ epoch })));
    await ledger.submit(put, ["__proto__", null]);
    expect(await ledger.get("claim", "__proto__")).toBeUndefined();
    expect(await ledger.get("request", "a/b")).toBeUndefined();
  });

  test("a command that reads all that it finds is run a few times, not once for each", async () => {
    const ledger = await opened();
    await times(100, (index) => ledger.submit(put, [`k-${index}`, owning(`path-${index}`)]));
    const readAll = vi.fn((state) =>
      decide(state, { answer: state.find([OWNED]).map((key) => state.get("claim", key)?.state) }),
    );
    expect(await ledger.submit(readAll)).toEqual(Array(100).fill("RESERVED"));
    expect(readAll.mock.calls.length).toBeLessThan(7);
  });

  test("commands are decided in order, across batches", async () => {
    const ledger = await opened();
    expect(await times(600, () => ledger.submit(count))).toEqual(upTo(600));
    expect(await ledger.head()).toEqual({ seq: 0, digest: null });
  });

  test("a command sees the terms that those before it in its batch added and removed", async () => {
    const ledger = await opened();
    await Promise.all([ledger.submit(put, ["old", owning("x")]), ledger.submit(put, ["kept", owning("z")])]);
    const answers = await Promise.all([
      ledger.submit(find, under("x")),
      ledger.submit(put, ["new", owning("x", "y")]),
      ledger.submit(put, ["old", null]),
      ledger.submit(find, under("x")),
      ledger.submit(put, ["new", owning("y")]),
      ledger.submit(find, under("x")),
      ledger.submit(find, under("z")),
      ledger.submit(find, OWNED),
    ]);
    expect(answers.filter(Boolean)).toEqual([["old"], ["new"], [], ["kept"], ["kept", "new"]]);
    expect((await ledger.scan(OWNED, { limit: 9 })).map(({ key }) => key)).toEqual(["new", "kept"]);
  });

  test("a scan sorts by byte and resumes", async () => {
    const ledger = await opened();
    await times(4, (index) => ledger.submit(put, [["b", "a", "B", "_"][index], owning("x")]));
    const first = await ledger.scan(OWNED, { limit: 3 });
    const rest = await ledger.scan(OWNED, { limit: 3, after: first.at(-1) });
    expect([first, rest].map((page) => page.map(({ key }) => key))).toEqual([["B", "_", "a"], ["b"]]);
  });

  test("a rule that throws fails alone", async () => {
    const ledger = await opened();
    const bad = () => JSON.parse("{");
    const results = await Promise.allSettled([count, bad, count, count].map((rule) => ledger.submit(rule)));
    expect(results.map(({ value, reason }) => value ?? reason.name)).toEqual([1, "SyntaxError", 2, 3]);
  });

  test("a listener that throws neither fails a commit nor repeats it", async () => {
    const ledger = await opened();
    const listener = vi.fn(() => JSON.parse("{"));
    ledger.onCommit(listener);
    expect(await times(2, () => ledger.submit(count))).toEqual([1, 2]);
    expect(listener).toHaveBeenCalledOnce();
  });

  test("time never steps back", async () => {
    let now = 5000;
    const ledger = await opened({ clock: () => now });
    await ledger.submit(time);
    now = 1000;
    expect([await ledger.submit(time), ledger.now()]).toEqual([5000, 5000]);
  });

  test("closing finishes what was submitted and takes no more", async () => {
    const ledger = await opened();
    const [answer] = await Promise.all([ledger.submit(count), ledger.close()]);
    expect(answer).toBe(1);
    await failing(ledger.submit(count), "ledger_closed");
  });
});

describe.each(["memory", ...SQL_STORES])("receipts and blobs in %s", (store) => {
  const opened = async () => open(await place(store));

  test("receipts form one chain and are filed by key", async () => {
    const ledger = await opened();
    await times(6, (index) => ledger.submit(count, `k${index % 2}`));
    await ledger.submit(decide, {
      receipts: [receiptFor("k2", { si: 1, sigma: { sig: "x" }, 10: 1, 9: 2, é: 3 })],
    });
    await expectChain(ledger, 7);
    const seqs = async (query) => (await ledger.receipts({ limit: 2, ...query })).map(({ seq }) => seq);
    expect(await seqs({ key: "k1", after: 2 })).toEqual([4, 6]);
    expect(await seqs({ newestFirst: true, before: 6 })).toEqual([5, 4]);
  });

  test("a receipt that cannot be written leaves no trace of its command", async () => {
    const ledger = await opened();
    const bad = {
      changes: [
        { kind: "claim", key: "bad", value: owning("x") },
        { kind: "blob", key: "bad", value: new Uint8Array(1) },
      ],
      receipts: [receiptFor("bad"), receiptFor("bad", { cost: Number.NaN })],
    };
    const results = await Promise.allSettled([
      ledger.submit(count),
      ledger.submit(decide, bad),
      ledger.submit(count),
    ]);
    expect(results.map(({ value, status }) => value ?? status)).toEqual([1, "rejected", 2]);
    expect([await ledger.get("claim", "bad"), await ledger.blob("bad")]).toEqual([undefined, undefined]);
    expect(await ledger.scan(OWNED, { limit: 1 })).toEqual([]);
    await expectChain(ledger, 2);
  });

  test("the key changes in the middle of a batch", async () => {
    const ledger = await opened();
    const handover = receiptFor("key", { next_key: { kid: "k2", public_key: signers.k2.publicKey } });
    await Promise.all([
      ledger.submit(count),
      ledger.submit(decide, { receipts: [handover] }),
      ledger.submit(count),
    ]);
    expect(await verify(ledger)).toMatchObject({
      verified: true,
      head: { seq: 3 },
      rotations: [{ seq: 2, kid: "k2" }],
    });
  });

  test("large blobs end a batch, and keep their bytes", async () => {
    const ledger = await opened();
    const commits = vi.fn();
    ledger.onCommit(commits);
    const bytes = (index) => Buffer.alloc(9 * 2 ** 20, index);
    const keep = (key, value) => ledger.submit(decide, { changes: [{ kind: "blob", key, value }] });
    await times(3, (index) => keep(`b${index}`, bytes(index)));
    expect(commits).toHaveBeenCalledTimes(2);
    expect(bytes(2).equals(await ledger.blob("b2"))).toBe(true);
    await keep("b2", null);
    expect(await ledger.blob("b2")).toBeUndefined();
  });
});

test("a full queue refuses, and recovers", async () => {
  const ledger = await open(undefined, { sealing: undefined });
  const waiting = times(10_000, () => ledger.submit(count));
  await failing(ledger.submit(count), "overloaded");
  await waiting;
  expect(await ledger.submit(count)).toBe(10_001);
});
