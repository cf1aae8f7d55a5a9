// A PostgreSQL server of the suite's own, started when a database is first asked for.
import pg from "pg";
import { startCluster } from "../../scripts/postgres-cluster.js";
import type { Bench } from "./bench.ts";

let server: Promise<string> | undefined;
let made = 0;

async function startServer(bench: Bench): Promise<string> {
  const cluster = await startCluster();
  bench.defer(() => cluster.stop());
  return cluster.url;
}

/** The URL of a new, empty one. */
export async function newDatabase(bench: Bench): Promise<string> {
  server ??= startServer(bench);
  const [url, name] = [await server, `bench_${++made}`];
  const admin = new pg.Client(url);
  await admin.connect();
  await admin.query(`create database ${name}`).finally(() => admin.end());
  return new URL(`/${name}`, url).href;
}
