import { randomBytes } from "node:crypto";
import pg from "pg";
import { afterAll } from "vitest";
import { postgresBinaries, startCluster } from "../../scripts/postgres-cluster.js";
import { lacks } from "./needs.ts";

/** Tests that restart the server need one of their own, and not only DATABASE_URL. */
export const hasPostgresBinaries = postgresBinaries() !== undefined;
export const hasPostgres = hasPostgresBinaries || Boolean(process.env.DATABASE_URL);

if (!hasPostgresBinaries) {
  if (process.env.CI) throw new Error("PostgreSQL is not installed, and CI skips no suite");
  lacks("PostgreSQL's server", false);
}

let starting: ReturnType<typeof startCluster> | undefined;
const made: string[] = [];

/** The test file's own server, started at the first call. */
export function ownCluster() {
  starting ??= startCluster();
  return starting;
}

export async function runSql(url, text, values = []) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** The URL of a new, empty database: on DATABASE_URL's server if there is one, unless `own` is set. */
export async function newDatabase({ own = false } = {}) {
  const shared = own ? undefined : process.env.DATABASE_URL;
  const url = new URL(shared ?? (await ownCluster()).url);
  const name = `waybill_test_${randomBytes(6).toString("hex")}`;
  await runSql(url.href, `create database ${name}`);
  if (shared) made.push(name);
  url.pathname = `/${name}`;
  return url.href;
}

afterAll(async () => {
  for (const name of made) await runSql(process.env.DATABASE_URL, `drop database ${name} with (force)`);
  await (await starting)?.stop();
});
