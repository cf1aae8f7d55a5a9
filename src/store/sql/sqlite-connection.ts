import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";
import { openDriver } from "../sqlite-driver.ts";
import { LOCK_WAIT_MS } from "../store.ts";
import type { Statement } from "./statements.ts";

/** The name under which the file is attached. A pragma about the file must give it. */
export const SCHEMA = "ledger";

/** The columns that hold a user's key as it is. All other text is JSON, or Waybill's own. */
const KEY_COLUMNS = ["id", "entry", "key"];

const hasNul = (value: unknown): value is string => typeof value === "string" && value.includes("\0");

/** The driver ends a text at its first NUL, which would make two keys one. So such a text travels as bytes. */
function withWholeTexts(statement: Statement): Statement {
  const { sql, parameters } = statement;
  if (!parameters.some(hasNul)) return statement;
  let place = 0;
  return {
    sql: sql.replaceAll("?", () => (hasNul(parameters[place++]) ? "cast(? as text)" : "?")),
    parameters: parameters.map((value) => (hasNul(value) ? Buffer.from(value) : value)),
  };
}

function wholeColumn(name: string): string {
  const bytes = `cast("${name}" as blob)`;
  return KEY_COLUMNS.includes(name) ? `iif(instr(${bytes}, x'00'), ${bytes}, "${name}")` : `"${name}"`;
}

function rowOf(columns: readonly string[], values: readonly unknown[]): Record<string, unknown> {
  const row: Record<string, unknown> = {};
  columns.forEach((name, index) => {
    const value = values[index];
    if (value instanceof Uint8Array) {
      const bytes = Buffer.from(value.buffer, value.byteOffset, value.length);
      row[name] = KEY_COLUMNS.includes(name) ? bytes.toString() : bytes;
    } else row[name] = value;
  });
  return row;
}

/**
 * A connection to one SQLite file.
 *
 * The driver cannot free a statement, so its `close` leaves the file open, and its log unmerged, until the
 * garbage collector has come by. The file is therefore attached to an empty database in memory: detaching closes it at once.
 */
export class SqliteConnection {
  readonly #driver: DatabaseSyncInstance;
  readonly #prepared = new Map<string, { statement: StatementSyncInstance; columns: string[] }>();

  constructor(path: string, readOnly: boolean) {
    this.#driver = openDriver(":memory:", { readOnly, timeout: LOCK_WAIT_MS, returnArrays: true });
    try {
      // A table that was made in memory by mistake would be lost, so there is no room for one.
      this.#driver.exec("pragma main.max_page_count = 1");
      this.#driver.prepare(`attach ? as ${SCHEMA}`).run(path);
    } catch (error) {
      this.#driver.close();
      throw error;
    }
  }

  get isInTransaction(): boolean {
    return this.#driver.isOpen && this.#driver.isTransaction;
  }

  pragma(setting: string): void {
    this.#driver.exec(`pragma ${SCHEMA}.${setting}`);
  }

  /** The rows of all the statements, in order. */
  query<Row>(list: readonly Statement[]): Row[] {
    const rows: Row[] = [];
    for (const each of list) {
      const { sql, parameters } = withWholeTexts(each);
      const { statement, columns } = this.#prepared.get(sql) ?? this.#prepare(sql);
      if (columns.length === 0) statement.run(...parameters);
      else for (const values of statement.all(...parameters)) rows.push(rowOf(columns, values) as Row);
    }
    return rows;
  }

  #prepare(sql: string) {
    let statement = this.#driver.prepare(sql.replace(/^create (table|index) /, `$&${SCHEMA}.`));
    const columns = statement.columns().map(({ name }) => name);
    if (columns.some((name) => KEY_COLUMNS.includes(name)))
      statement = this.#driver.prepare(`select ${columns.map(wholeColumn).join(", ")} from (${sql})`);
    this.#prepared.set(sql, { statement, columns });
    return { statement, columns };
  }

  close(): void {
    if (!this.#driver.isOpen) return;
    try {
      if (this.isInTransaction) this.#driver.exec("rollback");
      this.#driver.exec(`detach ${SCHEMA}`);
    } finally {
      this.#driver.close();
    }
  }
}
