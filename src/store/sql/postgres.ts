import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { recordId, Unavailable } from "../store.ts";
import type { Database, HeadRow, Locked, Queries, SqlSession } from "./database.ts";
import { describeUrl, listenOn, openPool, queryOn, translated } from "./postgres-connections.ts";
import type { Tables } from "./schema.ts";
import { type Statement, Statements } from "./statements.ts";

const CHANNEL = "waybill_commits";
const LONGEST_NOTIFICATION = 7900;
const SCHEMA_LOCK = 0x77617962;
const IN_DOUBT_MS = 30 * SECOND;
const READ_RETRIES = 2;

const WRITER = recordId("writer", "");

const plain = (sql: string, ...parameters: unknown[]): Statement => ({ sql, parameters });

const isHead = (row: object): row is HeadRow => "version" in row;

const BEGIN = plain("begin isolation level read committed");
const CLOCK = plain("select (extract(epoch from clock_timestamp()) * 1000)::float8 as clock");

/** No setting of the server makes a commit less than durable. */
const DURABLE = plain(
  "select set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true)",
);

/** A paused broker loses the lock, and a plan that was kept from when the tables were small still uses their indexes. */
const GUARDS = plain(`${DURABLE.sql},
  set_config('idle_in_transaction_session_timeout', '3s', true),
  set_config('lock_timeout', '5s', true),
  set_config('enable_seqscan', 'off', true),
  set_config('jit', 'off', true)`);

/** One that was paused half way through a statement is not idle, so those who wait for it end its session. */
const EVICT = plain(`select pg_terminate_backend(pid) from pg_stat_activity join pg_locks using (pid)
  where relation = 'waybill_head'::regclass and mode = 'RowShareLock' and datname = current_database()
  and wait_event_type = 'Client' and query_start < now() - interval '4 seconds'`);

/** The ledger on PostgreSQL, shared by any number of brokers. Its lock is the head's row, and its time the server's. */
export async function openPostgres(url: string, connections = 8): Promise<Database> {
  const statements = new Statements("postgres");
  const [readers, writers] = [openPool(url, connections), openPool(url, 1)];
  const lockHead = statements.db.selectFrom("waybill_head").selectAll().forUpdate().compile();
  /** This process's own record, which says which of its commits was the last to happen. */
  const marker = WRITER + randomUUID();
  let commits = 0;
  let clockOffset = 0;
  let stopListening = async () => {};

  async function open<Row>(
    pool: pg.Pool,
    opening: readonly Statement[],
  ): Promise<{ session: SqlSession; rows: Row[] }> {
    const client = await pool.connect().catch((error) => Promise.reject(translated(url, error)));
    let isOpen = true;
    // Closing the connection rolls back whatever it had begun.
    const end = (isBroken: boolean) => {
      if (isOpen) client.release(isBroken);
      isOpen = false;
    };
    async function query<T>(list: readonly Statement[]): Promise<T[]> {
      try {
        return await queryOn<T>(client, list);
      } catch (error) {
        end(true);
        if (error instanceof pg.DatabaseError && error.code === "55P03") await read([EVICT]).catch(() => {});
        throw translated(url, error);
      }
    }
    async function finish(list: readonly Statement[]): Promise<void> {
      await query(list);
      end(false);
    }
    const rollback = () => (isOpen ? finish([plain("rollback")]).catch(() => {}) : undefined);
    const session: SqlSession = { query, rollback, commit: (list) => finish([...list, plain("commit")]) };
    return { session, rows: await query<Row>(opening) };
  }

  /** A kept connection may have died unnoticed, and a read can safely be asked of another. */
  async function read<Row>(list: readonly Statement[], retries = READ_RETRIES): Promise<Row[]> {
    let client: pg.PoolClient | undefined;
    try {
      client = await readers.connect();
      const rows = await queryOn<Row>(client, list);
      client.release();
      return rows;
    } catch (error) {
      client?.release(true);
      const fault = translated(url, error);
      if (client && fault instanceof Unavailable && retries > 0) return read(list, retries - 1);
      throw fault;
    }
  }

  function setClock(row: unknown): void {
    clockOffset = (row as { clock: number }).clock - performance.now();
  }

  /** A broker that writes nothing learns here that the server's clock has been set. */
  async function head(): Promise<HeadRow | undefined> {
    const offsetBefore = clockOffset;
    const rows = await read<object>([statements.head(), CLOCK]);
    // A reading that came in the meantime may be the newer one.
    if (clockOffset === offsetBefore) setClock(rows.at(-1));
    return rows.find(isHead);
  }

  /** Each statement sees what was committed before it began, so the records are read after the lock is had. */
  async function takeLock(needed: readonly string[]): Promise<Required<Locked>> {
    const reads = statements.bodies("waybill_records", needed);
    const { session, rows } = await open<object>(writers, [BEGIN, GUARDS, lockHead, ...reads, CLOCK]);
    setClock(rows.at(-1));
    const head = rows.find(isHead);
    return { session, head, bodies: rows.filter((row): row is Tables["waybill_records"] => "body" in row) };
  }

  /** Whether a commit whose answer never came has happened. Holding the lock shows that its transaction is over. */
  async function hasCommitted(number: number): Promise<boolean> {
    for (const giveUpAt = performance.now() + IN_DOUBT_MS; performance.now() < giveUpAt; await sleep(100)) {
      try {
        const { session, bodies } = await takeLock([marker]);
        await session.rollback();
        return bodies[0]?.body === String(number);
      } catch {
        // Asked again until the server is back.
      }
    }
    throw new WaybillError(
      "commit_unknown",
      "the database was lost during a commit, which may or may not have happened; ask again",
    );
  }

  async function lock(needed: readonly string[] = []): Promise<Locked> {
    const { session, head, bodies } = await takeLock(needed);
    const commit: SqlSession["commit"] = async (list, news) => {
      const number = ++commits;
      const marks = statements.setBodies("waybill_records", new Map([[marker, String(number)]]));
      try {
        await session.commit([...list, ...marks, ...(news ? [notification(news)] : [])]);
      } catch (error) {
        if (!(error instanceof Unavailable && (await hasCommitted(number)))) throw error;
      }
    };
    return { session: { ...session, commit }, head, bodies };
  }

  async function close(): Promise<void> {
    if (commits > 0)
      await read(statements.setBodies("waybill_records", new Map([[marker, null]])), 0).catch(() => {});
    await Promise.all([stopListening(), readers.end(), writers.end()]);
  }

  try {
    setClock((await read([CLOCK]))[0]);
  } catch (error) {
    await close();
    throw error;
  }
  return {
    flavour: "postgres",
    name: describeUrl(url),
    statements,
    query: read,
    head,
    lock,
    lockSchema: async () =>
      (await open(writers, [BEGIN, DURABLE, plain("select pg_advisory_xact_lock($1)", SCHEMA_LOCK)])).session,
    snapshot: async () =>
      (await open(readers, [plain("begin isolation level repeatable read read only")])).session,
    hasLedger: async (queries: Queries) => (await queries.query([plain(HAS_LEDGER)])).length > 0,
    clock: () => performance.now() + clockOffset,
    pollMs: SECOND,
    listen(listener) {
      stopListening = listenOn(url, CHANNEL, (payload) => {
        const [, version, keys] = /^(\d+)(?: (.*))?$/s.exec(payload) ?? [];
        if (version !== undefined) listener(Number(version), keys?.split("\n"));
      });
    },
    close,
  };
}

/** By the catalogue's table, since a cached look-up would miss one that was made while the lock was awaited. */
const HAS_LEDGER =
  "select 1 from pg_tables where tablename = 'waybill_head' and schemaname = any (current_schemas(false))";

function notification({ version, keys }: { version: number; keys: ReadonlySet<string> }): Statement {
  const names = [...keys];
  const listed = `${version} ${names.join("\n")}`;
  const fits = Buffer.byteLength(listed) <= LONGEST_NOTIFICATION && !names.some((key) => key.includes("\n"));
  return plain("select pg_notify($1, $2)", CHANNEL, fits ? listed : String(version));
}
