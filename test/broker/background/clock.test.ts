import { describe, expect, onTestFinished, test } from "vitest";
import { findInvitation } from "../../../src/broker/identity/admin.ts";
import { findConsoleToken } from "../../../src/broker/identity/sessions.ts";
import { TrendBook } from "../../../src/broker/queries/trends/book.ts";
import { signedApproval } from "../../../src/client/approve.ts";
import { Client } from "../../../src/client/index.ts";
import { classifyTexts } from "../../../src/lifecycle/collector.ts";
import { DAY, formatTime, HOUR, MINUTE } from "../../../src/protocol/time.ts";
import { startServer } from "../../../src/server/start.ts";
import { tryGit } from "../../support/git.ts";
import { hasPostgres, newDatabase, runSql } from "../../support/postgres.ts";
import { codesOf, eventually, makeWorld, serve } from "../../support/world.ts";

const YEAR = 365 * DAY;

/** A world whose brokers run in this process, on one clock that is `ahead` of everybody else's. */
async function timedWorld({ brokers = 1, ...options } = {}) {
  const world = Object.assign(await makeWorld(options), { ahead: 0, servers: [], reopen, steps });
  await world.broker.stop();
  const start = (port) =>
    startServer({ home: world.home, port, logLevel: "silent", clock: () => Date.now() + world.ahead });
  const stop = () => Promise.all(world.servers.splice(0).map((server) => server.stop()));
  async function reopen(ahead = world.ahead) {
    await stop();
    world.ahead = ahead;
    world.servers.push(await start(Number(new URL(world.broker.url).port)));
    while (world.servers.length < brokers) world.servers.push(await start(0));
  }
  async function steps() {
    return (await world.receipts()).filter(({ kind }) => kind === "clock");
  }
  onTestFinished(stop);
  await reopen();
  return world;
}

async function expectExportToAgree(world) {
  const chain = (await world.receipts()).map((receipt) => JSON.stringify(receipt)).join("\n");
  const live = await world.client("owner").call("status", {});
  const now = Date.parse(live.now);
  for (const until of [undefined, now]) {
    const { operations } = classifyTexts({ chain }, { now, until });
    expect(operations).toHaveLength(live.operations.length);
    // A broker knows more than its receipts hold, so its words of advice may say more.
    for (const { summary: _summary, response: _response, ...rebuilt } of JSON.parse(
      JSON.stringify(operations),
    ))
      expect(live.operations).toContainEqual(expect.objectContaining(rebuilt));
  }
}

const delegate = (world, key) =>
  world.client("owner").call("report", { key, event: "delegated", to: "builder" });
const isRecorded = (world, key, state) =>
  eventually(async () => (await world.servers[0].broker.ledger.get("operation", key)).status.state === state);

describe.each([
  { store: "SQLite", brokers: 1, isAvailable: true },
  { store: "PostgreSQL", brokers: 3, isAvailable: hasPostgres },
])("on $store", ({ store, brokers, isAvailable }) => {
  test.runIf(isAvailable).each(["as it runs", "across a restart"])(
    "work goes on when a clock that was a year ahead comes back %s",
    async (how) => {
      const world = await timedWorld({
        brokers,
        database: store === "SQLite" ? undefined : await newDatabase(),
      });
      const work = await world.handoff("before");
      const { commit } = await world.push(work, { "src/a.ts": "a" });
      world.ahead = YEAR;
      await isRecorded(world, "before", "uncertain");
      await delegate(world, "during");
      if (how === "as it runs") world.ahead = 0;
      else await world.reopen(0);

      await world.must("owner", "send", "builder", "New", "--key", "after");
      expect(await world.show("before")).toMatchObject({ state: "uncertain", cause: "expired" });
      expect((await tryGit(work, ["push"])).stderr).toContain("handoff_expired");
      await expectExportToAgree(world);
      await world.must("owner", "amend", "before", "--expires", "1d");
      await tryGit(work, ["push"]);
      await world.must("owner", "approve", "before", "--commit", commit);
      expect(await world.tip("agent/before")).toBe(commit);
      for (const { broker } of world.servers) expect(broker.ledger.now()).toBeLessThan(Date.now() + HOUR);
      const [step, ...others] = await world.steps();
      expect(others).toEqual([]);
      expect(Date.parse(step.clock.from) - Date.parse(step.time)).toBeGreaterThan(YEAR - HOUR);
    },
  );
});

test("timers run after ten hours ahead, also those that were set in that time", async () => {
  const world = await timedWorld();
  await delegate(world, "before");
  world.ahead = 10 * HOUR;
  await isRecorded(world, "before", "orphaned");
  await delegate(world, "during");
  await world.client("owner").call("report", { key: "ended", event: "delegated", to: "builder" });
  await world.client("owner").call("cancel", { key: "ended" });
  world.ahead = 0;
  await isRecorded(world, "before", "queued");
  for (const key of ["during", "ended"])
    expect(Date.parse((await world.show(key)).since)).toBeLessThanOrEqual(Date.now());
  await expectExportToAgree(world);
  world.ahead = 31 * MINUTE;
  await isRecorded(world, "before", "orphaned");
  await isRecorded(world, "during", "orphaned");
  await expectExportToAgree(world);
});

test("a grant that had expired stays so, and one that had not goes on", async () => {
  const world = await timedWorld();
  const grant = (expires) =>
    world.must(
      "owner",
      "grant",
      "builder",
      "--push",
      "origin:agent/**",
      "--paths",
      "src/**",
      "--expires",
      expires,
    );
  await grant("1h");
  await grant("7d");
  const states = async () =>
    (await world.client("owner").call("grants", {})).grants.map(({ state }) => state).sort();
  world.ahead = 10 * HOUR;
  expect(await states()).toEqual(["expired", "live"]);
  world.ahead = 0;
  expect(await states()).toEqual(["expired", "live"]);
});

test("a leap in which nothing was decided is remembered across a restart", async () => {
  const world = await timedWorld();
  const { ledger } = world.servers[0].broker;
  const stored = new Promise(ledger.onCommit.bind(ledger));
  world.ahead = DAY;
  await stored;
  await world.reopen(0);
  expect(await world.steps()).toHaveLength(1);
});

test("a step of a few seconds is sat out", async () => {
  const world = await timedWorld();
  await delegate(world, "first");
  world.ahead = -5000;
  await delegate(world, "second");
  expect(await world.steps()).toEqual([]);
});

test("trends count what was decided while the clock was ahead, and what came before it", async () => {
  const world = await timedWorld();
  const book = new TrendBook(world.servers[0].broker.ledger);
  const closed = async () =>
    (await book.over({ window: "24h" })).periods.reduce((sum, period) => sum + period.closed, 0);
  for (const [key, ahead, count] of [
    ["a", 0, 1],
    ["b", YEAR, 1],
    ["c", 0, 3],
  ] as const) {
    world.ahead = ahead;
    await delegate(world, key);
    await world.client("owner").call("cancel", { key });
    expect(await closed()).toBe(count);
  }
});

test("links and invitations that had expired stay so, and those made while the clock was ahead keep their length", async () => {
  const world = await timedWorld();
  const { broker } = world.servers[0];
  async function issue(name) {
    const link = (await world.must("owner", "console")).url.split("/").at(-1);
    const { stdout } = await world.run("owner", ["invite", name, "--expires", "1h"]);
    const code = broker.crypto.sha256(/inv_[\w-]+/.exec(stdout)[0]);
    return async () => [
      Boolean(await findConsoleToken(broker, "sign_in", link)),
      Boolean(await findInvitation(broker, code)),
    ];
  }
  const before = await issue("early");
  world.ahead = YEAR;
  const during = await issue("late");
  world.ahead = 0;
  await broker.ledger.keepTime();
  const after = await issue("later");
  expect([await before(), await during(), await after()]).toEqual([
    [false, false],
    [true, true],
    [true, true],
  ]);
  world.ahead = 61 * MINUTE;
  expect(await during()).toEqual([false, false]);
});

test("an approval that had expired, or was refused as expired, does not count again", async () => {
  const world = await timedWorld();
  const owner = world.client("owner");
  const work = await world.handoff("work", "--expires", "3d");
  const approval = (hours) =>
    signedApproval(
      owner,
      { idempotency_key: "work", from: "owner", to: "builder" },
      {
        action: "git_push",
        params: { remote: "origin", branch: "agent/work", expected_old: "new" },
        expires_at: formatTime(Date.now() + hours * HOUR),
      },
    );
  const handIn = (approval) => owner.call("approve", { key: "work", approval });
  const [given, refused] = [await approval(1), await approval(2)];
  expect((await handIn(given)).decision).toBe("RECORDED");
  world.ahead = 10 * HOUR;
  expect(codesOf(await handIn(refused))).toEqual(["approval_expired"]);
  world.ahead = 0;
  for (const each of [given, refused]) expect(codesOf(await handIn(each))).toEqual(["approval_duplicate"]);
  const { commit } = await world.push(work, { "src/a.ts": "a" });
  expect(await world.tip("agent/work")).toBeUndefined();
  await world.must("owner", "approve", "work", "--commit", commit);
  expect(await world.tip("agent/work")).toBe(commit);
});

test.runIf(hasPostgres)("brokers follow the database server's clock, and declare its step once", async () => {
  const database = await newDatabase();
  const setAhead = (interval) =>
    runSql(
      database,
      `create or replace function public.clock_timestamp() returns timestamptz language sql
       as $$ select pg_catalog.clock_timestamp() + interval '${interval}' $$`,
    );
  await setAhead("0");
  await runSql(
    database,
    `alter database ${new URL(database).pathname.slice(1)} set search_path = public, pg_catalog`,
  );
  const world = await makeWorld({ database });
  const second = new Client(world.client("owner").identity, { url: (await serve(world.home)).url });
  const allAre = (isAhead) =>
    eventually(async () => {
      const answers = await Promise.all(
        [world.client("owner"), second].map((each) => each.call("status", {})),
      );
      return answers.every(({ now }) => Date.parse(now) > Date.now() + DAY === isAhead);
    });
  await setAhead("1 year");
  await allAre(true);
  await setAhead("0");
  await allAre(false);
  await world.must("owner", "send", "builder", "New", "--key", "after");
  expect((await world.receipts()).filter(({ kind }) => kind === "clock")).toHaveLength(1);
});
