import { WaybillError } from "../../protocol/errors.ts";
import type { Database, HeadRow, Queries } from "./database.ts";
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

/** Brings a ledger to today's format in one transaction. Of several that start at once, one does it. */
export async function migrate(database: Database): Promise<void> {
  const { db } = database.statements;
  const session = await database.lockSchema();
  let format: number;
  try {
    format = await formatOf(database, session);
  } catch (error) {
    await session.rollback();
    throw error;
  }
  const steps = MIGRATIONS.slice(format).flatMap((migration) => migration(db, database.flavour));
  await session.commit(
    [...steps, db.updateTable("waybill_head").set({ format: FORMAT })].map((step) => step.compile()),
  );
}
