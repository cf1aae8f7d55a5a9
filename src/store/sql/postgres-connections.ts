import pg from "pg";
import { causeOf } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { Unavailable } from "../store.ts";
import type { Statement } from "./statements.ts";

const INT8 = 20;
const NO_SUCH_DATABASE = "3D000";
/** A connection that says nothing for this long is taken for lost. */
const SILENCE_MS = 15 * SECOND;
/** Lost connections, a server that is stopping or starting, a lock not had in time, and a session that it ended. */
const PASSING = /^(08|53300|55P03|57P0|57014|25P03|25006|40)/;

export function describeUrl(url: string): string {
  const parsed = URL.parse(url);
  // An unescaped `/`, `?` or `#` in a password ends the host early, and the parts are not what they seem.
  const isClear = parsed && !`${parsed.pathname}${parsed.search}${parsed.hash}`.includes("@");
  return isClear ? `${parsed.protocol}//${parsed.host}${parsed.pathname}` : "at that PostgreSQL URL";
}

function connectionOptions(url: string): pg.ClientConfig {
  return {
    connectionString: url,
    application_name: "waybill",
    keepAlive: true,
    connectionTimeoutMillis: 5 * SECOND,
    query_timeout: SILENCE_MS,
    types: { getTypeParser: (oid: number) => (oid === INT8 ? Number : pg.types.getTypeParser(oid)) },
  };
}

/** Sorts an error into one that will pass, one that will not, and one that a single command may have caused. */
export function translated(url: string, error: unknown): unknown {
  if (error instanceof WaybillError) return error;
  const cause = causeOf(error instanceof AggregateError ? error.errors[0] : error);
  const { syscall, path } = error as NodeJS.ErrnoException;
  if (syscall === "open")
    return new WaybillError(
      "file_unreadable",
      `cannot read ${path}, which the database's URL names: ${cause}`,
    );
  if (!(error instanceof pg.DatabaseError) || PASSING.test(error.code ?? ""))
    return new Unavailable(`${describeUrl(url)}: ${cause}`);
  if (/^(22|54)/.test(error.code ?? "")) return error;
  const code = error.code === NO_SUCH_DATABASE ? "ledger_missing" : "ledger_unwritable";
  return new WaybillError(code, `the ledger ${describeUrl(url)} cannot be used: ${cause}`, {
    cause: error,
  });
}

const names = new Map<string, string>();

/** Each text is prepared once on a connection, and a list is sent in one write. */
export async function queryOn<Row>(client: pg.PoolClient, list: readonly Statement[]): Promise<Row[]> {
  const { stream } = client.connection;
  stream.cork();
  process.nextTick(() => stream.uncork());
  const results = await Promise.all(
    list.map(({ sql: text, parameters }) => {
      if (!names.has(text)) names.set(text, `waybill_${names.size}`);
      return client.query({ name: names.get(text), text, values: [...parameters] });
    }),
  );
  return results.flatMap(({ rows }) => rows);
}

export function openPool(url: string, max: number): pg.Pool {
  const pool = new pg.Pool({
    ...connectionOptions(url),
    max,
    pipeline: true,
    idleTimeoutMillis: 60 * SECOND,
  });
  // A broken connection fails whatever is asked of it next, which is where it is dealt with.
  return pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}

/** Keeps one connection listening on a channel, through any number of losses. Gives the function that ends it. */
export function listenOn(url: string, channel: string, hear: (payload: string) => void): () => Promise<void> {
  let client: pg.Client;
  let retry: NodeJS.Timeout | undefined;
  let isEnded = false;
  function connect(): void {
    const own = new pg.Client(connectionOptions(url));
    client = own;
    own.on("notification", ({ payload = "" }) => hear(payload)).on("error", () => own.end());
    own.once("end", () => {
      if (!isEnded) retry = setTimeout(connect, SECOND);
    });
    own
      .connect()
      .then(() => own.query(`listen ${channel}`))
      .catch(() => own.end());
  }
  connect();
  return () => {
    isEnded = true;
    clearTimeout(retry);
    return client.end();
  };
}
