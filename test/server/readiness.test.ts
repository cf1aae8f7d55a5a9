import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { hasPostgres, newDatabase, runSql } from "../support/postgres.ts";
import { makeWorld } from "../support/world.ts";

async function readiness(world) {
  const headers = { authorization: `Bearer ${world.client("owner").identity.token}` };
  const response = await fetch(`${world.broker.url}/readyz`, { headers });
  return { status: response.status, ...(await response.json()) };
}

const delegate = (world) => world.ask("owner", "report", "work", "delegated", "--to", "builder");

// A limit on file size makes the kernel refuse the broker's writes, as a full disk does.
test.runIf(process.platform === "linux")("a broker is not ready while its disk takes no more", async () => {
  const world = await makeWorld();
  const limitWrites = (bytes) =>
    execFileSync("prlimit", ["--pid", String(world.broker.child.pid), `--fsize=${bytes}:unlimited`]);
  const ready = await readiness(world);
  expect(ready.status).toBe(200);
  limitWrites(4096);
  expect((await readiness(world)).status).toBeGreaterThanOrEqual(500);

  // Room for the head, and not for a decision.
  limitWrites(statSync(`${world.home}/ledger.sqlite-wal`).size + 10_000);
  expect((await delegate(world)).code).not.toBe(0);
  expect((await readiness(world)).status).toBeGreaterThanOrEqual(500);
  limitWrites("unlimited");
  expect([await readiness(world), await readiness(world)]).toEqual([ready, ready]);
});

test.runIf(hasPostgres)("a broker is not ready while its database refuses writes", async () => {
  const database = await newDatabase();
  const world = await makeWorld({ database });
  const ready = await readiness(world);
  await runSql(
    database,
    `create function refuse() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
     create trigger refuse before update on waybill_head execute function refuse()`,
  );
  expect((await readiness(world)).status).toBeGreaterThanOrEqual(500);
  await runSql(database, "drop trigger refuse on waybill_head");
  expect([ready.status, await readiness(world)]).toEqual([200, ready]);
});
