import type { Head } from "../ledger/chain.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { Database, HeadRow, Session } from "./sql/database.ts";
import { openDatabase } from "./sql/open.ts";
import type { Tables } from "./sql/schema.ts";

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

async function withDatabase<T>(
  location: string,
  create: boolean,
  work: (database: Database) => Promise<T>,
): Promise<T> {
  const database = await openDatabase(location, { create });
  if (!database) throw new Error("a database that may be written was not opened");
  try {
    return await work(database);
  } finally {
    await database.close();
  }
}

/** Copies one consistent view of a ledger, which may be in use, into an empty one: all of it or nothing. */
export function copyLedger(from: string, to: string, options: CopyOptions = {}): Promise<Head> {
  return withDatabase(from, false, (source) =>
    withDatabase(to, true, async (target) => {
      await assertEmpty(target, target);
      if (!options.move) return copyRows(source, target, options);
      // The source stops first, so that no moment has two ledgers that take writes.
      await setMovedTo(source, target.name, target.name);
      return copyRows(source, target, options).catch(async (error) => {
        const isTargetEmpty = await assertEmpty(target, undefined).then(
          () => true,
          () => false,
        );
        if (isTargetEmpty) await setMovedTo(source, null, target.name);
        throw error;
      });
    }),
  );
}

/** Stops a ledger from taking writes. One that is lost or unreadable takes none anyway. */
export async function retireLedger(location: string, successor: string): Promise<void> {
  await withDatabase(location, false, (database) => setMovedTo(database, successor, successor)).catch(
    (error) => {
      const isGone =
        error instanceof WaybillError &&
        ["ledger_missing", "ledger_corrupt", "ledger_moved", "ledger_unavailable"].includes(error.code);
      if (!isGone) throw error;
    },
  );
}

/** With no session, it waits for any transaction that is still open there. */
async function assertEmpty(target: Database, within: Pick<Session, "query"> | undefined): Promise<void> {
  const own = within ? undefined : await target.lockSchema();
  const [head] = await (within ?? own ?? target).query<HeadRow>([target.statements.head()]);
  await own?.rollback();
  if (head?.version !== 0) throw new WaybillError("ledger_exists", `${target.name} holds a ledger already`);
}

async function setMovedTo(source: Database, movedTo: string | null, target: string): Promise<void> {
  const { session, head } = await source.lock();
  if (head?.moved_to && head.moved_to !== target) {
    await session.rollback();
    throw new WaybillError("ledger_moved", `the ledger ${source.name} was moved to ${head.moved_to} already`);
  }
  await session.commit([
    source.statements.db.updateTable("waybill_head").set({ moved_to: movedTo }).compile(),
  ]);
}

async function copyRows(
  source: Database,
  target: Database,
  { onReceipt, onHead, onProgress }: CopyOptions,
): Promise<Head> {
  const view = await source.snapshot();
  const into = await target.lockSchema();
  try {
    await assertEmpty(target, into);
    const [head] = await view.query<HeadRow>([source.statements.head()]);
    if (!head) throw new WaybillError("ledger_corrupt", `the ledger ${source.name} has lost its head row`);
    let copied = 0;
    for (const layout of TABLES) {
      for await (const rows of pagesOf(source, view, layout)) {
        for (const row of rows) if ("line" in row) onReceipt?.(row.line);
        await into.query([target.statements.db.insertInto(layout.table).values(rows).compile()]);
        copied += rows.length;
        onProgress?.(copied);
      }
      if (layout.table === "waybill_receipts") onHead?.(head);
    }
    await into.commit([target.statements.setHead(head)]);
    return { seq: head.seq, digest: head.digest };
  } finally {
    await Promise.all([view.rollback(), into.rollback()]);
  }
}

type Row = Tables[(typeof TABLES)[number]["table"]];

async function* pagesOf(
  source: Database,
  view: Session,
  { table, order, start, page }: (typeof TABLES)[number],
): AsyncGenerator<Row[]> {
  for (let after: unknown = start; after !== undefined; ) {
    const query = source.statements.db
      .selectFrom(table)
      .selectAll()
      .where(order, ">", after as string)
      .orderBy(order)
      .limit(page);
    const rows = await view.query<Row & Record<string, unknown>>([query.compile()]);
    if (rows.length > 0) yield rows;
    after = rows.at(-1)?.[order];
  }
}
