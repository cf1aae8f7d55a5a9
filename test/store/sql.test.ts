import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, test, vi } from "vitest";
import { runSql } from "../support/postgres.ts";
import {
  count,
  decide,
  expectChain,
  failing,
  open,
  place,
  put,
  receiptFor,
  SQL_STORES,
  sealing,
  signers,
  start,
  time,
  times,
  upTo,
  verify,
} from "./support.ts";

function runSqlite(file, sql) {
  const database = new DatabaseSync(file, { timeout: 60_000 });
  database.exec(sql);
  database.close();
}

describe.each(SQL_STORES)("%s", (store) => {
  async function edit(location, sql) {
    if (store === "postgres") await runSql(location, sql);
    else runSqlite(location, sql);
  }
  async function filled() {
    const location = await place(store);
    const ledger = await open(location);
    await times(3, () => ledger.submit(count));
    return { location, ledger };
  }

  test("sixteen processes create it and append at once, to one chain", async () => {
    const location = await place(store);
    const script = `
      console.log("ready");
      for await (const _ of process.stdin);
      const ledger = await openSequencer(location, { sealing });
      for (let n = 0; n < 5; n++) console.log(await ledger.submit(count));
      await ledger.close();`;
    const processes = upTo(16).map(() => start(location, script));
    await Promise.all(processes.map(({ spoke }) => spoke));
    for (const { child } of processes) child.stdin.end();
    const ends = await Promise.all(processes.map(({ ended }) => ended));
    expect(ends.flatMap(({ lines }) => lines.slice(1).map(Number)).sort((a, b) => a - b)).toEqual(upTo(80));
    await expectChain(await open(location), 80);
  });

  test("all that a killed process acknowledged is there", async () => {
    const location = await place(store);
    const script = `
      const ledger = await openSequencer(location, { sealing });
      for (;;) { const n = await ledger.submit(count); if (n > 20) console.log(n); }`;
    const { child, spoke, ended } = start(location, script);
    await spoke;
    child.kill("SIGKILL");
    const acknowledged = Number((await ended).lines.at(-1));
    const ledger = await open(location);
    const next = await ledger.submit(count);
    expect(next).toBeGreaterThan(acknowledged);
    await expectChain(ledger, next);
  });

  test("another writer's commit is heard of, and its handover followed", async () => {
    const { location, ledger } = await filled();
    const heard = vi.fn();
    ledger.onCommit(heard);
    const handover = receiptFor("key", { next_key: { kid: "k2", public_key: signers.k2.publicKey } });
    await (await open(location)).submit(decide, { receipts: [handover] });
    await vi.waitFor(() => expect(heard).toHaveBeenCalled(), 10_000);
    await ledger.submit(count);
    await expectChain(ledger, 5);
  });

  test("time does not step back across a restart", async () => {
    const location = await place(store);
    await (await open(location, { clock: () => 5000 })).submit(time);
    const later = await open(location, { clock: () => 1000 });
    expect([later.now(), await later.submit(time)]).toEqual([5000, 5000]);
  });

  test("an edited and relinked chain is not extended, and the verifier names the receipt", async () => {
    const { location, ledger } = await filled();
    let prev = null;
    for (const { seq, line } of await ledger.receipts({ limit: 3 })) {
      const forged = JSON.stringify({ ...JSON.parse(line), prev, ...(seq === 2 && { decision: "denied" }) });
      prev = sealing.crypto.sha256(forged);
      await edit(location, `update waybill_receipts set line = '${forged}' where seq = ${seq}`);
    }
    await edit(location, `update waybill_head set digest = '${prev}'`);
    await failing(ledger.submit(count), "chain_broken");
    await failing((await open(location)).submit(count), "chain_broken");
    expect((await verify(ledger)).problem).toMatchObject({ code: "signature_invalid", seq: 2 });
  });

  test("a head whose receipt is gone is not extended", async () => {
    const { location } = await filled();
    await edit(location, "delete from waybill_receipts where seq = 3");
    await failing((await open(location)).submit(count), "chain_broken");
  });

  test("without the key, a ledger with receipts takes no change", async () => {
    const { location } = await filled();
    await failing((await open(location, { sealing: undefined })).submit(put, ["k", {}]), "ledger_sealed");
  });

  test("a newer format is refused undamaged, also by a process that had it open", async () => {
    const { location, ledger } = await filled();
    await edit(location, "update waybill_head set format = format + 1");
    await failing(open(location), "ledger_too_new");
    await failing(ledger.submit(count), "ledger_too_new");
    await edit(location, "update waybill_head set format = format - 1");
    expect(await ledger.submit(count)).toBe(4);
  });

  test("a dry run creates no ledger and changes none", async () => {
    const empty = await place(store);
    expect(await (await open(empty, { readOnly: true })).get("claim", "counter")).toBeUndefined();
    await failing(open(empty, { create: false }), "ledger_missing");
    expect(existsSync(empty)).toBe(false);
    const { location, ledger } = await filled();
    await failing((await open(location, { readOnly: true })).submit(count), "ledger_read_only");
    await expectChain(ledger, 3);
  });
});

describe("a SQLite file", () => {
  test("is private, and a dry run leaves nothing beside it", async () => {
    const file = await place("sqlite");
    const ledger = await open(file);
    await ledger.submit(count);
    await ledger.close();
    const before = readFileSync(file);
    const dry = await open(file, { readOnly: true });
    expect(await dry.get("claim", "counter")).toEqual({ epoch: 1 });
    await dry.close();
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(readdirSync(dirname(file))).toEqual(["ledger.sqlite"]);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test.each([
    ["one byte", (file) => writeFileSync(file, "\n")],
    ["JSON", (file) => writeFileSync(file, '{"k": {}}')],
    ["another program's tables", (file) => runSqlite(file, "create table notes (text)")],
  ])("that holds %s is refused untouched", async (_name, write) => {
    const file = await place("sqlite");
    write(file);
    const content = readFileSync(file);
    await failing(open(file), "ledger_corrupt");
    expect(readFileSync(file)).toEqual(content);
  });

  test("that cannot grow fails the whole batch, and the next starts from what is durable", async () => {
    const file = await place("sqlite");
    const script = `
      process.on("SIGXFSZ", () => {});
      const ledger = await openSequencer(location, { sealing });
      const big = () => ({ changes: [{ kind: "blob", key: "b", value: Buffer.alloc(4e6) }], receipts: [] });
      console.log(await ledger.submit(count));
      for (const { reason } of await Promise.allSettled([ledger.submit(count), ledger.submit(big)])) console.log(reason?.code);
      console.log(await ledger.submit(count));`;
    const { lines } = await start(file, script, "ulimit -f 1000").ended;
    expect(lines).toEqual(["1", "ledger_unwritable", "ledger_unwritable", "2"]);
    await expectChain(await open(file), 2);
  });
});
