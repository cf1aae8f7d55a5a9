import DataLoader from "dataloader";
import { WaybillError } from "../../protocol/errors.ts";
import {
  andThen,
  corrupt,
  type Maybe,
  type Reads,
  readOnly,
  type Store,
  type StoredHead,
  type Transaction,
} from "../store.ts";
import type { Database, HeadRow, Locked, Queries } from "./database.ts";
import { assertKnownFormat } from "./migrate.ts";

type IndexRow = { entry: string };

const textsOf = (rows: IndexRow[]) => rows.map(({ entry }) => entry);

function inOrder<Body>(ids: readonly string[], rows: { id: string; body: Body }[]): (Body | undefined)[] {
  const bodies = new Map(rows.map(({ id, body }) => [id, body]));
  return ids.map((id) => bodies.get(id));
}

type Read<T> = (ids: readonly string[]) => Maybe<(T | undefined)[]>;

/** Reads that are asked for in one turn of the event loop share a round trip. Nothing is kept. */
function gathered<T>(read: Read<T>): Read<T> {
  const loader = new DataLoader(async (ids: readonly string[]) => read(ids), {
    cache: false,
    batchScheduleFn: setImmediate,
  });
  // PostgreSQL holds no text with a NUL, and its refusal of one would fail the reads of everybody else.
  return (ids) => Promise.all(ids.map((id) => (id.includes("\0") ? undefined : loader.load(id))));
}

export function sqlStore(database: Database, isReadOnly: boolean): Store {
  const { statements, name } = database;

  function bodiesIn<Body>(table: "waybill_records" | "waybill_blobs", queries: Queries): Read<Body> {
    const read: Read<Body> = (ids) =>
      andThen(queries.query<{ id: string; body: Body }>(statements.bodies(table, ids)), (rows) =>
        inOrder(ids, rows),
      );
    return queries === database && database.flavour === "postgres" ? gathered(read) : read;
  }

  function readsOn(queries: Queries): Reads {
    const bodies = bodiesIn<string>("waybill_records", queries);
    return {
      records: (ids) => andThen(bodies(ids), (texts) => parseRecords(ids, texts)),
      receipts: (query) => queries.query([statements.receipts(query)]),
    };
  }

  const parseRecords = (ids: readonly string[], texts: (string | undefined)[]) =>
    ids.map((id, index) => parseRecord(id, texts[index]));

  function parseRecord(id: string, body: string | undefined): object | undefined {
    try {
      return body === undefined ? undefined : JSON.parse(body);
    } catch {
      throw corrupt(name, `the record ${id} is damaged`);
    }
  }

  function headOf(row: HeadRow | undefined): StoredHead {
    if (!row) throw corrupt(name, "it has lost its head row");
    assertKnownFormat(database, row.format);
    return { seq: row.seq, digest: row.digest, time: row.time, version: row.version };
  }

  async function snapshot(): Promise<Locked> {
    const session = await database.snapshot();
    return { session, head: (await session.query<HeadRow>([statements.head()]))[0] };
  }

  async function begin(needed: readonly string[]): Promise<Transaction> {
    const { session, head, bodies } = await (isReadOnly ? snapshot() : database.lock(needed));
    try {
      if (head?.moved_to)
        throw new WaybillError(
          "ledger_moved",
          `the ledger ${name} was moved to ${head.moved_to}, and takes no more writes`,
        );
      const { records, receipts } = readsOn(session);
      return {
        head: headOf(head),
        fetched: bodies && parseRecords(needed, inOrder(needed, bodies)),
        records,
        receipts,
        entries: (ranges) => andThen(session.query<IndexRow>(statements.entries(ranges)), textsOf),
        commit: (writes) =>
          isReadOnly
            ? andThen(session.rollback(), () => {
                throw readOnly();
              })
            : session.commit(statements.writes(writes), { version: writes.head.version, keys: writes.keys }),
        rollback: () => session.rollback(),
      };
    } catch (error) {
      await session.rollback();
      throw error;
    }
  }

  const blobs = bodiesIn<Uint8Array>("waybill_blobs", database);
  return {
    ...readsOn(database),
    begin,
    head: () => andThen(database.head(), headOf),
    scan: (range, after, limit) =>
      andThen(database.query<IndexRow>([statements.scan(range, after, limit)]), textsOf),
    blob: (key) => andThen(blobs([key]), ([body]) => body),
    encode: JSON.stringify,
    clock: database.clock,
    pollMs: database.pollMs,
    listen: database.listen,
    close: () => database.close(),
  };
}
