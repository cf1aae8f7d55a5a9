import { resolve } from "node:path";
import type { Head } from "../ledger/chain.ts";
import { WaybillError } from "../protocol/errors.ts";
import { isDatabaseUrl, isJsonLedger } from "./location.ts";
import type { Database, HeadRow, SqlSession } from "./sql/database.ts";
import { beginMigration } from "./sql/migrate.ts";
import { connectTo, openDatabase } from "./sql/open.ts";
import type { Tables } from "./sql/schema.ts";
import { corrupt, missing } from "./store.ts";

/** Receipts come first, so that a broken chain is found before the rest is copied. */
const TABLES = [
  { table: "waybill_receipts", order: "seq", start: 0, page: 1000 },
  { table: "waybill_records", order: "id", start: "", page: 1000 },
  { table: "waybill_index", order: "entry", start: "", page: 1000 },
  { table: "waybill_blobs", order: "id", start: "", page: 4 },
] as const;

export interface CopyOptions {
  /** Sees each receipt in order, and then the head. Either may throw, and then nothing is copied. */
  onReceipt?: ((line: string) => void) | undefined;
  onHead?: ((head: Head) => void) | undefined;
  onProgress?: ((rows: number) => void) | undefined;
  /** Leaves the source refusing all writes, so that the two can never fork the chain. */
  move?: boolean | undefined;
}

async function openExisting(location: string): Promise<Database> {
  const database = await openDatabase(location, { create: false });
  if (!database) throw missing(location);
  return database;
}

/** Copies one consistent view of a ledger, which may be in use, into an empty one: all of it or nothing. */
export async function copyLedger(from: string, to: string, options: CopyOptions = {}): Promise<Head> {
  if (isJsonLedger(from) || isJsonLedger(to)) {
    throw new WaybillError(
      "bad_argument",
      "only SQLite and PostgreSQL ledgers can be copied, not a JSON file",
    );
  }
  const source = await openExisting(from);
  let target: Database | undefined;
  try {
    target = await connectTo(isDatabaseUrl(to) ? to : resolve(to));
    return await (options.move ? move : copy)(source, target, options);
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

/** Stops a ledger from taking writes. */
export async function retireLedger(location: string, successor: string): Promise<void> {
  const database = await openExisting(location);
  await setMovedTo(database, successor, successor).finally(() => database.close());
}

/** A ledger that is lost or retired takes no writes. One that is only out of reach might, and then this throws. */
export async function takesWrites(location: string): Promise<boolean> {
  let database: Database | undefined;
  try {
    database = await openExisting(location);
    const [head] = await database.query<HeadRow>([database.statements.head()]);
    return head?.moved_to === null;
  } catch (error) {
    if (error instanceof WaybillError && ["ledger_missing", "ledger_corrupt"].includes(error.code))
      return false;
    throw error;
  } finally {
    await database?.close();
  }
}

/** Every refusal of a stopped ledger quotes where it went, so until the copy is whole that says what to do. */
const UNFINISHED = " by a copy that has not finished (if that has stopped, run waybill ledger copy again)";

const isMarkFor = (movedTo: string | null | undefined, successor: string) =>
  movedTo === successor || movedTo === successor + UNFINISHED;

/** The source stops first, so that no moment has two ledgers that take writes. */
async function move(source: Database, target: Database, options: CopyOptions): Promise<Head> {
  const head = (await copiedBefore(source, target)) ?? (await stopAndCopy(source, target, options));
  await setMovedTo(source, target.name, target.name);
  return head;
}

async function stopAndCopy(source: Database, target: Database, options: CopyOptions): Promise<Head> {
  await assertEmpty(target);
  await setMovedTo(source, target.name + UNFINISHED, target.name);
  try {
    return await copy(source, target, options);
  } catch (error) {
    if (await isEmpty(target)) await setMovedTo(source, null, target.name);
    throw error;
  }
}

/** The source's head, if a move was cut short after its copy had been committed. */
async function copiedBefore(source: Database, target: Database): Promise<Head | undefined> {
  const [head] = await source.query<HeadRow>([source.statements.head()]);
  if (!head || !isMarkFor(head.moved_to, target.name) || (await isEmpty(target))) return undefined;
  const [ours, theirs] = await Promise.all(
    [source, target].map((database) =>
      database.query<{ line: string }>([
        database.statements.db
          .selectFrom("waybill_receipts")
          .select("line")
          .where("seq", "=", head.seq)
          .compile(),
      ]),
    ),
  );
  return ours?.[0] && ours[0].line === theirs?.[0]?.line ? { seq: head.seq, digest: head.digest } : undefined;
}

/** The tables are made in the copy's own transaction, so a failure leaves nothing that could pass for a ledger. */
async function beginFilling(target: Database): Promise<SqlSession> {
  const session = await beginMigration(target);
  const [head] = await session.query<HeadRow>([target.statements.head()]);
  if (head?.version === 0 && head.moved_to === null) return session;
  await session.rollback();
  throw new WaybillError("ledger_exists", `${target.name} holds a ledger already`);
}

async function assertEmpty(target: Database): Promise<void> {
  await (await beginFilling(target)).rollback();
}

/** False if it cannot be read. */
const isEmpty = (target: Database) =>
  assertEmpty(target).then(
    () => true,
    () => false,
  );

const movedAlready = (source: Database, movedTo: string) =>
  new WaybillError(
    "ledger_moved",
    `the ledger ${source.name} was moved to ${movedTo}${movedTo.endsWith(UNFINISHED) ? "" : "; copy that one instead"}`,
  );

async function setMovedTo(source: Database, movedTo: string | null, successor: string): Promise<void> {
  const { session, head } = await source.lock();
  if (head?.moved_to && !isMarkFor(head.moved_to, successor)) {
    await session.rollback();
    throw movedAlready(source, head.moved_to);
  }
  await session.commit([
    source.statements.db.updateTable("waybill_head").set({ moved_to: movedTo }).compile(),
  ]);
}

async function copy(source: Database, target: Database, options: CopyOptions): Promise<Head> {
  const into = await beginFilling(target);
  let view: SqlSession | undefined;
  try {
    view = await source.snapshot();
    const [head] = await view.query<HeadRow>([source.statements.head()]);
    if (!head) throw corrupt(source.name, "it has lost its head row");
    // A copy of a retired ledger would take writes, beside the one that it was moved to.
    if (head.moved_to && !options.move) throw movedAlready(source, head.moved_to);
    let copied = 0;
    for (const layout of TABLES) {
      for await (const rows of pagesOf(source, view, layout)) {
        for (const row of rows) if ("line" in row) options.onReceipt?.(row.line);
        await into.query([target.statements.db.insertInto(layout.table).values(rows).compile()]);
        copied += rows.length;
        options.onProgress?.(copied);
      }
      if (layout.table === "waybill_receipts") options.onHead?.({ seq: head.seq, digest: head.digest });
    }
    await into.commit([target.statements.setHead(head)]);
    return { seq: head.seq, digest: head.digest };
  } finally {
    await Promise.all([view?.rollback(), into.rollback()]);
  }
}

type CopiedRow = Tables[(typeof TABLES)[number]["table"]];

async function* pagesOf(
  source: Database,
  view: SqlSession,
  { table, order, start, page }: (typeof TABLES)[number],
): AsyncGenerator<CopiedRow[]> {
  for (let after: unknown = start; after !== undefined; ) {
    const query = source.statements.db
      .selectFrom(table)
      .selectAll()
      .where(order, ">", after as string)
      .orderBy(order)
      .limit(page);
    const rows = await view.query<CopiedRow & Record<string, unknown>>([query.compile()]);
    if (rows.length > 0) yield rows;
    after = rows.at(-1)?.[order];
  }
}
