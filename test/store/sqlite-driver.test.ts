import { closeSync, openSync, readdirSync, readlinkSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { copyLedger } from "../../src/store/copy.ts";
import { lockFile, tryLock } from "../../src/store/file-lock.ts";
import { connectTo } from "../../src/store/sql/open.ts";
import { count, failing, OWNED, open, owning, place, put, times } from "./support.ts";

async function connection() {
  const file = await place("sqlite");
  await (await open(file)).submit(count);
  const database = await connectTo(file);
  onTestFinished(() => database.close());
  return (sql) => database.query([{ sql, parameters: [] }]);
}

test("a connection flushes every commit, and on macOS through the drive's cache", async () => {
  const run = await connection();
  const FULL = 2;
  const settings = { journal_mode: "wal", synchronous: FULL, fullfsync: 1, checkpoint_fullfsync: 1 };
  for (const [name, value] of Object.entries(settings))
    expect(run(`pragma ledger.${name}`)).toEqual([{ [name]: value }]);
});

test("a table cannot be made anywhere but in the file", async () => {
  const run = await connection();
  expect(() => run("CREATE TABLE lost (text)")).toThrow("full");
});

test("closing merges the log and lets go of the file at once", async () => {
  const file = await place("sqlite");
  const ledger = await open(file);
  await ledger.submit(count);
  await ledger.close();
  expect(readdirSync(dirname(file))).toEqual(["ledger.sqlite"]);
  if (process.platform !== "linux") return;
  const held = readdirSync("/proc/self/fd", { withFileTypes: true }).flatMap(({ name }) => {
    try {
      return readlinkSync(`/proc/self/fd/${name}`);
    } catch {
      return [];
    }
  });
  expect(held.filter((path) => path.startsWith(file))).toEqual([]);
});

test("keys that differ only after a NUL stay apart, in records, the index, receipts and a copy", async () => {
  const [file, copy] = [await place("sqlite"), await place("sqlite")];
  const keys = ["a", "a\0", "a\0b", "a\0é"];
  const ledger = await open(file);
  for (const key of keys) {
    expect(await ledger.submit(count, key)).toBe(1);
    await ledger.submit(put, [key, { ...owning("src"), mark: key }]);
  }
  await copyLedger(file, copy);
  for (const reopened of [await open(file), await open(copy)]) {
    const found = await reopened.submit((state) => ({
      changes: [],
      receipts: [],
      answer: state.find([OWNED]),
    }));
    expect(found).toEqual(keys);
    for (const [index, key] of keys.entries()) {
      expect((await reopened.get("claim", key)).mark).toBe(key);
      expect(await reopened.receipts({ key, limit: 9 })).toMatchObject([{ seq: index + 1 }]);
    }
    expect(await reopened.get("claim", "a\0c")).toBeUndefined();
  }
});

test("damage that is met only while rows are read is called damage", async () => {
  const file = await place("sqlite");
  const ledger = await open(file);
  await times(300, (index) => ledger.submit(count, `key ${index}`));
  await ledger.close();
  const database = await connectTo(file);
  const [{ pageno }] = await database.query([
    {
      sql: "select pageno from dbstat('ledger') where name = 'waybill_receipts' and pagetype = 'leaf' limit 1",
      parameters: [],
    },
  ]);
  await database.close();
  const descriptor = openSync(file, "r+");
  writeSync(descriptor, Buffer.alloc(4096, 0xff), 0, 4096, (pageno - 1) * 4096);
  closeSync(descriptor);
  await failing(copyLedger(file, await place("sqlite")), "ledger_corrupt");
});

test("a file's lock has one holder, and may be released twice", async () => {
  const file = await place("lock");
  const release = lockFile(file);
  expect(tryLock(file)).toBeUndefined();
  release();
  release();
  tryLock(file)();
});
