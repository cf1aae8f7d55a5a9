import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { expect, test } from "vitest";
import { checkSettings, keptDatabaseUrl } from "../../../src/broker/home/home.ts";
import { openSequencer } from "../../../src/store/open.ts";
import { faultyLink } from "../../support/faults.ts";
import { hasPostgres, newDatabase, runSql } from "../../support/postgres.ts";
import { eventually, makeWorld, serve } from "../../support/world.ts";

const checkpointOf = (home) => JSON.parse(readFileSync(join(home, "checkpoint.json"), "utf8"));

test.runIf(hasPostgres)(
  "a ledger that goes back under a running broker is held, and its checkpoint is kept",
  async () => {
    const database = await newDatabase();
    const world = await makeWorld({
      database,
      settings: { checkpoints: { file: "checkpoint.json", every: "1s" } },
    });
    const tables = ["head", "records", "index", "blobs", "receipts"].map((name) => `waybill_${name}`);
    const onEach = (statement) => runSql(database, tables.map(statement).join(";"));
    await onEach((table) => `create table old_${table} as table ${table}`);
    await world.must("owner", "send", "builder", "Lost");
    await eventually(() => checkpointOf(world.home).seq === 2);

    await onEach((table) => `delete from ${table}; insert into ${table} table old_${table}`);
    await world.restart("SIGTERM");
    expect(checkpointOf(world.home).seq).toBe(2);
    expect((await world.must("owner", "status")).hold).toMatchObject({ restored: true });
  },
);

test("a broker that starts after a restore has been settled does not hold it again", async () => {
  const world = await makeWorld();
  await world.must("owner", "backup", "backup", "--home", world.home);
  await world.must("owner", "send", "builder", "Lost");
  await world.broker.stop();
  const second = join(world.dir, "H2");
  cpSync(world.home, second, { recursive: true, filter: (path) => !path.endsWith(".tmp") });

  await world.must("owner", "restore", "backup", "--home", world.home);
  await world.start();
  await world.must("owner", "resume", "--registry-confirmed");
  const { database } = JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8"));
  world.configure({ database: join(world.home, database) });
  cpSync(join(world.home, "waybill.json"), join(second, "waybill.json"));
  await serve(second);
  expect((await world.must("owner", "status")).hold).toBeFalsy();
});

test.runIf(hasPostgres)(
  "a lost database is restored in its old place or a new one, and one out of reach stops that early",
  async () => {
    const database = await newDatabase();
    const world = await makeWorld({ database });
    await world.must("owner", "backup", "backup", "--home", world.home);
    await world.broker.stop();
    const restore = (to) => world.ask("owner", "restore", "backup", "--home", world.home, "--database", to);

    await runSql(database, "drop schema public cascade; create schema public");
    expect((await restore(database)).code).toBe(0);
    await world.start();
    await world.must("owner", "resume", "--registry-confirmed");
    await world.broker.stop();

    const next = await newDatabase();
    world.configure({ database: `postgres://waybill@${new URL(world.broker.url).host}/stopped` });
    expect((await restore(next)).json.error.message).toContain("restore into a new home");
    world.configure({ database: database.replace("waybill_test_", "dropped_") });
    expect((await restore(next)).code).toBe(0);
  },
);

test("a broker that lacks the chain's key is not ready until it has it", async () => {
  const world = await makeWorld();
  world.configure({ database: join(world.home, "ledger.sqlite") });
  const second = join(world.dir, "H2");
  cpSync(world.home, second, { recursive: true, filter: (path) => !path.endsWith(".tmp") });
  const { url } = await serve(second);
  const headers = { authorization: `Bearer ${world.client("builder").identity.token}` };
  const isReady = async () => (await fetch(`${url}/readyz`, { headers })).ok;

  await world.must("owner", "rotate", "broker-key");
  expect(await isReady()).toBe(false);
  cpSync(join(world.home, "keys"), join(second, "keys"), { recursive: true });
  expect(await isReady()).toBe(true);
});

test("a broker that starts does not call another's send unknown", async () => {
  const link = faultyLink();
  const world = await makeWorld({ via: link.via });
  const work = await world.handoff("slow", "--approve");
  link.onPush = async ({ forward }) => {
    await serve(world.home);
    await sleep(1000);
    (await forward())();
  };
  expect((await world.push(work, { "src/a.js": "1" })).code).toBe(0);
  expect((await world.receipts()).map(({ decision }) => decision)).not.toContain("unconfirmed");
});

test("a home with a connector of its own is restored into a new one", async () => {
  const world = await makeWorld();
  writeFileSync(join(world.home, "own.mjs"), 'export { default } from "./not-in-the-backup.mjs";');
  world.configure({ connectors: [{ module: "own.mjs" }] });
  await world.must("owner", "backup", "backup", "--home", world.home);
  await world.must("owner", "restore", "backup", "--home", "new");
  expect(existsSync(join(world.dir, "new", "own.mjs"))).toBe(true);
});

test("a broker does not start while its checkpoint's folder is away", async () => {
  const world = await makeWorld();
  world.configure({ checkpoints: { file: "../unmounted/checkpoint.json" } });
  await expect(serve(world.home)).rejects.toThrow(/cannot read .*unmounted/);
});

test("a certificate in the database's URL is found from any folder, and named if it is missing", async () => {
  const url = keptDatabaseUrl("postgres://127.0.0.1/waybill?sslmode=verify-full&sslrootcert=no%20ca.pem");
  expect(new URL(url).searchParams.get("sslrootcert")).toBe(resolve("no ca.pem"));
  await expect(openSequencer(url)).rejects.toThrow(`cannot read ${resolve("no ca.pem")}`);
});

test("a password from the environment is kept in the home, as the driver reads it", () => {
  const password = "p@ss/w%rd #?é";
  const url = new URL("postgres://waybill@127.0.0.1/waybill");
  expect(new pg.Client(keptDatabaseUrl(url.href, password)).password).toBe(password);
  url.password = "its-own";
  expect(keptDatabaseUrl(url.href, password)).toBe(url.href);
});

test("a time-out too long for a timer is refused", () => {
  const settings = {
    format: 1,
    broker: "b",
    database: "d",
    remotes: {},
    limits: { upstream_timeout: "30d" },
  };
  expect(() => checkSettings(settings, "waybill.json")).toThrow(/upstream_timeout.*at most 24d/);
});

test("a change of limits takes effect, and keeps the mirror", async () => {
  const world = await makeWorld();
  const work = await world.handoff("kept", "--approve");
  world.configure({ limits: { paths: 1 } });
  expect((await world.push(work, { "src/a.js": "1", "src/b.js": "2" })).stderr).toContain("too_many_paths");
  expect(readdirSync(join(world.home, "cache"))).toHaveLength(1);
});

test("a restore does not give back a push of a finished parent that its child has used", async () => {
  const world = await makeWorld({ agents: ["builder", "helper"] });
  await world.editRegistry(({ policy }) => policy.trusted_senders.push("builder"));
  const land = async (key, dir) => {
    const { commit } = await world.push(dir, { [`src/${key}`]: key });
    await world.must("owner", "approve", key, "--commit", commit);
  };
  const whole = await world.handoff("whole", "--pushes", "2");
  const terms = ["--parent", "whole", "--push", "origin:agent/whole", "--paths", "src/**"];
  for (const key of ["first", "second"])
    await world.must("builder", "send", "helper", key, "--key", key, ...terms);
  await land("whole", whole);
  await world.must("builder", "complete", "whole");
  await world.must("owner", "backup", "backup", "--home", world.home);
  await land("first", (await world.must("helper", "claim", "first", "--clone", "first")).checkout.dir);

  await world.broker.stop();
  await world.must("owner", "restore", "backup", "--home", world.home);
  await world.start();
  await world.must("owner", "reconcile", "first", "--executed");
  await world.must("owner", "reconcile", "second", "--not-executed");
  await world.must("owner", "resume", "--registry-confirmed");

  const { checkout } = await world.must("helper", "claim", "second", "--clone", "second");
  expect((await world.push(checkout.dir, { "src/second": "second" })).stderr).toMatch(
    /signed_before_restore: this was passed on from whole/,
  );
});
