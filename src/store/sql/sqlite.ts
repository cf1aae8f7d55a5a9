import { closeSync, existsSync, openSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { causeOf } from "../../node/files.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { failureOf } from "../sqlite-driver.ts";
import { corrupt, LOCK_WAIT_MS, Unavailable } from "../store.ts";
import type { Database, HeadRow, SqlSession } from "./database.ts";
import { SCHEMA, SqliteConnection } from "./sqlite-connection.ts";
import { type Statement, Statements } from "./statements.ts";

const SETTINGS = [
  // In WAL mode the driver would otherwise lower this, and a power cut could lose what was acknowledged.
  "synchronous = FULL",
  // On macOS a plain fsync stops at the drive's cache.
  "fullfsync = ON",
  "checkpoint_fullfsync = ON",
  `journal_size_limit = ${64 * 2 ** 20}`,
];

function translated(path: string, error: unknown): unknown {
  const failure = failureOf(error);
  if (failure === "corrupt") return corrupt(path, messageOf(error));
  if (failure === "busy") return new Unavailable(`another process has held the lock on ${path} too long`);
  if (failure === "unwritable") {
    return new WaybillError("ledger_unwritable", `cannot write the ledger ${path}: ${messageOf(error)}`, {
      cause: error,
    });
  }
  return error;
}

function connect(path: string, isReadOnly: boolean): SqliteConnection {
  // SQLite takes a file of one byte for an empty database, and would write over it.
  if (existsSync(path) && statSync(path).size === 1) throw corrupt(path, "file is not a database");
  try {
    // SQLite would make the file readable by all.
    if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
    // A read-only connection would leave behind the log that it makes. Its transactions write nothing anyway.
    return new SqliteConnection(resolve(path), isReadOnly && existsSync(`${path}-wal`));
  } catch (cause) {
    if (failureOf(cause)) throw translated(path, cause);
    throw new WaybillError("ledger_unwritable", `cannot open the ledger ${path}: ${causeOf(cause)}`, {
      cause,
    });
  }
}

/** The first switch to WAL fails at once if another process is making it, whatever the busy timeout. */
async function switchToWal(connection: SqliteConnection): Promise<void> {
  for (const giveUpAt = performance.now() + LOCK_WAIT_MS; ; await sleep(5 + Math.random() * 20)) {
    try {
      return connection.pragma("journal_mode = WAL");
    } catch (error) {
      if (failureOf(error) !== "busy" || performance.now() > giveUpAt) throw error;
    }
  }
}

/**
 * One connection serves reads and writes. A transaction writes and commits in a single synchronous call,
 * so no read ever sees what is not durable.
 */
export async function openSqlite(path: string, isReadOnly: boolean): Promise<Database> {
  const connection = connect(path, isReadOnly);
  const statements = new Statements("sqlite");

  function query<Row>(list: readonly Statement[]): Row[] {
    try {
      return connection.query(list);
    } catch (error) {
      throw translated(path, error);
    }
  }

  const run = <Row>(sql: string) => query<Row>([{ sql, parameters: [] }]);
  const rollback = () => void (connection.isInTransaction && run("rollback"));

  function begin(mode: "immediate" | "deferred"): SqlSession {
    run(`begin ${mode}`);
    function commit(list: readonly Statement[]): void {
      try {
        query(list);
        run("commit");
      } finally {
        rollback();
      }
    }
    return { query, commit, rollback };
  }

  function hasLedger(): boolean {
    const tables = run<{ name: string }>(`select name from ${SCHEMA}.sqlite_master where type = 'table'`);
    if (tables.length === 0 || tables.some(({ name }) => name === "waybill_head")) return tables.length > 0;
    throw corrupt(path, "it is a database of something else");
  }

  try {
    hasLedger();
    if (isReadOnly) connection.pragma("query_only = ON");
    else await switchToWal(connection);
    for (const setting of SETTINGS) connection.pragma(setting);
  } catch (error) {
    connection.close();
    throw translated(path, error);
  }
  return {
    flavour: "sqlite",
    name: path,
    statements,
    query,
    hasLedger,
    head: () => query<HeadRow>([statements.head()])[0],
    lock() {
      const session = begin("immediate");
      try {
        return { session, head: query<HeadRow>([statements.head()])[0] };
      } catch (error) {
        rollback();
        throw error;
      }
    },
    lockSchema: () => begin("immediate"),
    snapshot: () => begin("deferred"),
    pollMs: 100,
    close: () => connection.close(),
  };
}
