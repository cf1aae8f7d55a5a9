import { WaybillError } from "../../protocol/errors.ts";
import type { Database, HeadRow, Queries, SqlSession } from "./database.ts";
import { FORMAT, MIGRATIONS } from "./schema.ts";

export function assertKnownFormat(database: Database, format: number): void {
  if (format <= FORMAT) return;
  const message = `the ledger ${database.name} is of format ${format}, and this Waybill knows only up to ${FORMAT}; upgrade it`;
  throw new WaybillError("ledger_too_new", message);
}

/** 0 if there is no ledger yet. */
export async function formatOf(database: Database, queries: Queries = database): Promise<number> {
  if (!(await database.hasLedger(queries))) return 0;
  const [head] = await queries.query<HeadRow>([database.statements.head()]);
  if (!head) throw new WaybillError("ledger_corrupt", `the ledger ${database.name} has lost its head row`);
  assertKnownFormat(database, head.format);
  return head.format;
}

/** Takes the schema's lock and the head's, and brings the ledger to today's format. The caller commits. */
export async function beginMigration(database: Database): Promise<SqlSession> {
  const { db } = database.statements;
  const session = await database.lockSchema();
  try {
    const format = await formatOf(database, session);
    const steps = MIGRATIONS.slice(format).flatMap((migration) => migration(db, database.flavour));
    await session.query(
      [...steps, db.updateTable("waybill_head").set({ format: FORMAT })].map((step) => step.compile()),
    );
    return session;
  } catch (error) {
    await session.rollback();
    throw error;
  }
}

/** One transaction. Of several that start at once, one does it. */
export async function migrate(database: Database): Promise<void> {
  await (await beginMigration(database)).commit([]);
}
