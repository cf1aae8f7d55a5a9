import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { BIN } from "../../support/cli.ts";
import { hasPostgres, newDatabase } from "../../support/postgres.ts";
import { eventually, makeWorld } from "../../support/world.ts";

test.runIf(hasPostgres)("a move that is killed says to run it again, and that finishes it", async () => {
  const [world, url] = [await makeWorld(), await newDatabase()];
  const copy = ["ledger", "copy", world.home, url];
  const settings = readFileSync(join(world.home, "waybill.json"));
  const source = new DatabaseSync(join(world.home, "ledger.sqlite"), { timeout: 60_000 });
  onTestFinished(() => void source.close());

  // The copy waits for the source's lock, and is then left waiting at the target, with the source stopped.
  const target = new pg.Client(url);
  await target.connect();
  onTestFinished(() => target.end());
  source.exec("begin immediate");
  const child = spawn(process.execPath, [BIN, ...copy]);
  const hasLooked =
    "select 1 from pg_stat_activity where datname = current_database() and query ilike 'rollback%'";
  await eventually(async () => (await target.query(hasLooked)).rowCount);
  await target.query("begin; create table waybill_head ()");
  source.exec("rollback");
  await eventually(() => source.prepare("select moved_to from waybill_head").get().moved_to);
  child.kill("SIGKILL");
  await once(child, "close");
  await target.query("rollback");

  const advice = "run waybill ledger copy again";
  const { stderr } = await world.run("owner", ["backup", "backup", "--home", world.home]);
  expect(stderr).toContain(advice);
  expect(stderr).not.toContain("copy that one");
  expect((await world.ask("owner", "hold")).json.error.code).toBe("ledger_moved");
  await eventually(() => world.broker.log.includes(advice));

  const { head } = await world.must("owner", ...copy);
  // As if it had been killed once more, before it pointed the home at the copy.
  writeFileSync(join(world.home, "waybill.json"), settings);
  expect(await world.must("owner", ...copy)).toEqual({ head });
  await world.restart("SIGTERM");
  await world.must("owner", "hold");
});
