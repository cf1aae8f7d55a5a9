import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { describeUrl } from "../../src/store/sql/postgres-connections.ts";
import { hasPostgresBinaries, newDatabase, ownCluster, runSql } from "../support/postgres.ts";
import { proxyTo } from "./proxy.ts";
import { count, expectChain, failing, open, put, start, time, times, upTo } from "./support.ts";

/** A statement's text travels only the first time, so the fault must meet a connection's first commit. */
const isCommit = (text) => text.includes("\0commit\0");

async function behindProxy() {
  const url = await newDatabase({ own: true });
  const direct = await open(url);
  const proxy = await proxyTo(url);
  const ledger = await open(proxy.url);
  const atCommit = (fault) =>
    new Promise((resolve) => {
      proxy.fault = (text) => {
        if (!isCommit(text)) return undefined;
        proxy.fault = () => undefined;
        resolve(undefined);
        return fault;
      };
    });
  return { url, direct, proxy, ledger, atCommit };
}

describe.skipIf(!hasPostgresBinaries)("PostgreSQL", () => {
  test.each(["cut", "deafen"])("a commit that meets the fault %s happens once", async (fault) => {
    const { ledger, atCommit } = await behindProxy();
    const [answers] = await Promise.all([times(3, () => ledger.submit(count)), atCommit(fault)]);
    expect(answers).toEqual([1, 2, 3]);
    await expectChain(ledger, 3);
  });

  test("a commit that cannot be looked into is commit_unknown", async () => {
    const { ledger, direct, proxy, atCommit } = await behindProxy();
    const answer = failing(ledger.submit(count), "commit_unknown");
    await atCommit("deafen");
    const clock = vi.spyOn(performance, "now");
    onTestFinished(() => clock.mockRestore());
    proxy.fault = () => {
      clock.mockReturnValue(performance.now() + 60_000);
      return "cut";
    };
    await answer;
    clock.mockRestore();
    proxy.fault = () => undefined;
    expect(await ledger.submit(count)).toBe(2);
    await expectChain(direct, 2);
  });

  test("lost connections are replaced", async () => {
    const { ledger, proxy } = await behindProxy();
    await ledger.submit(count);
    proxy.cutAll();
    expect(await Promise.all([ledger.get("claim", "other"), ledger.submit(count)])).toEqual([undefined, 2]);
  });

  test("a writer that falls silent in its commit loses the lock", async () => {
    const { ledger, direct, atCommit } = await behindProxy();
    const stalled = ledger.submit(count);
    await atCommit("stall");
    expect([await direct.submit(count), await stalled]).toEqual([1, 2]);
    await expectChain(direct, 2);
  });

  test("a paused process loses the lock, and decides again when it wakes", async () => {
    const url = await newDatabase();
    const script = `
      import { writeSync } from "node:fs";
      const ledger = await openSequencer(location, { sealing });
      let pauses = 0;
      console.log(await ledger.submit((state) => {
        const decision = count(state);
        if (pauses++ === 0) { writeSync(1, "paused\\n"); process.kill(process.pid, "SIGSTOP"); }
        return decision;
      }));
      await ledger.close();`;
    const { child, spoke, ended } = start(url, script);
    await spoke;
    const ledger = await open(url);
    expect(await ledger.submit(count)).toBe(1);
    child.kill("SIGCONT");
    expect(await ended).toEqual({ code: 0, lines: ["paused", "2"] });
    await expectChain(ledger, 2);
  });

  test("a crash of the server under two writers loses and repeats nothing", async () => {
    const url = await newDatabase({ own: true });
    const ledgers = [await open(url), await open(url)];
    let isBack = false;
    const answers = [];
    const work = times(8, async (index) => {
      while (!isBack) answers.push(await ledgers[index % 2].submit(count));
    });
    await (await ownCluster()).restart("immediate");
    isBack = true;
    await work;
    expect(answers.sort((a, b) => a - b)).toEqual(upTo(answers.length));
    await expectChain(ledgers[0], answers.length);
  });

  test("commits are heard of by notification, and without one", async () => {
    const { url, ledger, direct, proxy } = await behindProxy();
    const heard = vi.fn();
    ledger.onCommit(heard);
    await vi.waitFor(async () => {
      await direct.submit(count);
      expect(heard).toHaveBeenCalledWith(new Set(["counter"]));
    }, 10_000);
    proxy.fault = (text) => (text.includes("listen ") ? "cut" : undefined);
    proxy.cutAll();
    heard.mockClear();
    await (await open(url)).submit(count);
    await vi.waitFor(() => expect(heard).toHaveBeenCalledWith(undefined), 10_000);
  });

  test("commits are flushed whatever the database's default", async () => {
    const url = await newDatabase();
    await runSql(url, `alter database ${new URL(url).pathname.slice(1)} set synchronous_commit = off`);
    const ledger = await open(url);
    await runSql(
      url,
      `create table seen (setting text);
      create function note() returns trigger language plpgsql as
        $$ begin insert into seen values (current_setting('synchronous_commit')); return new; end $$;
      create trigger note after update on waybill_head for each row execute function note()`,
    );
    await ledger.submit(count);
    expect(await runSql(url, "select setting from seen")).toEqual([{ setting: "on" }]);
  });

  test("time is the server's", async () => {
    const now = Date.now();
    const clock = vi.spyOn(Date, "now").mockReturnValue(now + 1e10);
    onTestFinished(() => clock.mockRestore());
    const ledger = await open(await newDatabase({ own: true }));
    expect(Math.abs((await ledger.submit(time)) - now)).toBeLessThan(1e6);
  });

  test("a key that the server cannot store fails alone", async () => {
    const ledger = await open(await newDatabase());
    const bad = () => ledger.submit(put, ["\0", {}]);
    const results = await Promise.allSettled([ledger.submit(count), bad(), ledger.submit(count)]);
    expect(results.map(({ value, status }) => value ?? status)).toEqual([1, "rejected", 2]);
  });

  test("a batch's reads share round trips", async () => {
    const { ledger, proxy } = await behindProxy();
    let reads = 0;
    proxy.fault = (text) => {
      if (text.includes("claim/")) reads++;
    };
    await times(64, (index) => ledger.submit(count, `k${index}`));
    expect(reads).toBeLessThan(8);
  });

  test.each([
    ["a missing database", "/nothing", "does not exist"],
    ["TLS that the server lacks", "/postgres?sslmode=verify-full", "does not support SSL"],
  ])("the error for %s holds no password", async (_name, path, cause) => {
    const { port } = new URL((await ownCluster()).url);
    const error = await open(`postgres://waybill:hunter2@127.0.0.1:${port}${path}`).catch((thrown) => thrown);
    expect(error.message).toContain(cause);
    expect(inspect(error)).not.toContain("hunter2");
  });
});

test.each(["u:12/hunter2@db/x", "u:hunter2#@db/x", "u@db/x?password=hunter2"])(
  "%s is named without its password",
  (rest) => {
    expect(describeUrl(`postgres://${rest}`)).not.toContain("hunter2");
  },
);
