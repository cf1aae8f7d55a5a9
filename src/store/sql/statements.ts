import {
  type Compilable,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  sql,
} from "kysely";
import type { TermRange } from "../../ledger/terms.ts";
import type { StoredHead, Writes } from "../store.ts";
import type { ReceiptQuery } from "../types.ts";
import type { Flavour, Tables } from "./schema.ts";

export interface Statement {
  sql: string;
  parameters: readonly unknown[];
}

const DIALECTS = {
  sqlite: [SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler],
  postgres: [PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler],
} as const;

/** A statement costs SQLite next to nothing and PostgreSQL a round trip. */
const ROWS_PER_STATEMENT = { sqlite: 1, postgres: 512 };

const SHORT_LIST = 16;

const BYTES = new Uint8Array();

/**
 * The ledger's SQL, written once. Kysely compiles each shape of statement a single time, with blanks for its
 * values, which are then given in the order of the text.
 */
export class Statements {
  readonly db: Kysely<Tables>;
  readonly #rows: number;
  readonly #compiled = new Map<string, string>();

  constructor(flavour: Flavour) {
    const [Adapter, Introspector, Compiler] = DIALECTS[flavour];
    this.#rows = ROWS_PER_STATEMENT[flavour];
    this.db = new Kysely({
      dialect: {
        createAdapter: () => new Adapter(),
        createDriver: () => new DummyDriver(),
        createIntrospector: (db) => new Introspector(db),
        createQueryCompiler: () => new Compiler(),
      },
    });
  }

  #one(shape: string, parameters: readonly unknown[], build: () => Compilable): Statement {
    let sql = this.#compiled.get(shape);
    if (sql === undefined) {
      sql = build().compile().sql;
      this.#compiled.set(shape, sql);
    }
    return { sql, parameters };
  }

  /** As few statements as cover the rows. `build` gets a list with a place for each. */
  #many(shape: string, rows: readonly unknown[][], build: (places: string[]) => Compilable): Statement[] {
    const statements: Statement[] = [];
    for (let start = 0; start < rows.length; ) {
      // Powers of two keep the shapes of long lists few, so that the database prepares each once.
      const left = rows.length - start;
      const count = Math.min(this.#rows, left <= SHORT_LIST ? left : 2 ** Math.floor(Math.log2(left)));
      const parameters = count === 1 ? (rows[start] ?? []) : rows.slice(start, start + count).flat();
      statements.push(
        this.#one(count === 1 ? shape : `${shape} ${count}`, parameters, () => build(Array(count).fill(""))),
      );
      start += count;
    }
    return statements;
  }

  head(): Statement {
    return this.#one("head", [], () => this.db.selectFrom("waybill_head").selectAll());
  }

  bodies(table: "waybill_records" | "waybill_blobs", ids: readonly string[]): Statement[] {
    const rows = ids.map((id) => [id]);
    return this.#many(table, rows, (places) =>
      this.db.selectFrom(table).select(["id", "body"]).where("id", "in", places),
    );
  }

  entries(ranges: readonly TermRange[]): Statement[] {
    return this.#many(
      "entries",
      ranges.map(({ from, to }) => [from, to]),
      // As a join, each range is one probe of the index. PostgreSQL plans a long OR badly.
      (places) => {
        const rows = sql.join(places.map((blank) => sql`(${blank}, ${blank})`));
        return this.db
          .selectFrom(sql<{ column1: string; column2: string }>`(values ${rows})`.as("ranges"))
          .innerJoin("waybill_index", (join) =>
            join.onRef("entry", ">=", "column1").onRef("entry", "<", "column2"),
          )
          .select("entry");
      },
    );
  }

  /** No entry equals the start of its range, since each has its key after its term. */
  scan({ from, to }: TermRange, after: string, limit: number): Statement {
    return this.#one("scan", [after > from ? after : from, to, limit], () =>
      this.db
        .selectFrom("waybill_index")
        .select("entry")
        .where("entry", ">", "")
        .where("entry", "<", "")
        .orderBy("entry")
        .limit(1),
    );
  }

  receipts({
    after = 0,
    before = Number.MAX_SAFE_INTEGER,
    key,
    newestFirst,
    limit,
  }: ReceiptQuery): Statement {
    const hasKey = key !== undefined;
    return this.#one(
      `receipts ${hasKey} ${newestFirst}`,
      hasKey ? [after, before, key, limit] : [after, before, limit],
      () =>
        this.db
          .selectFrom("waybill_receipts")
          .select(["seq", "line"])
          .where("seq", ">", 0)
          .where("seq", "<", 0)
          .$if(hasKey, (query) => query.where("key", "=", ""))
          .orderBy("seq", newestFirst ? "desc" : "asc")
          .limit(1),
    );
  }

  setHead({ seq, digest, time, version }: StoredHead): Statement {
    return this.#one("set head", [seq, digest, time, version], () =>
      this.db.updateTable("waybill_head").set({ seq: 0, digest: "", time: 0, version: 0 }),
    );
  }

  setBodies(table: "waybill_records" | "waybill_blobs", changes: ReadonlyMap<string, unknown>): Statement[] {
    const [kept, dropped]: [unknown[][], unknown[][]] = [[], []];
    for (const [id, body] of changes)
      (body === null ? dropped : kept).push(body === null ? [id] : [id, body]);
    return [
      ...this.#many(`drop ${table}`, dropped, (places) =>
        this.db.deleteFrom(table).where("id", "in", places),
      ),
      ...this.#many(`keep ${table}`, kept, (places) =>
        this.db
          .insertInto(table)
          .values(places.map((id) => ({ id, body: BYTES })))
          .onConflict((conflict) =>
            conflict.column("id").doUpdateSet((row) => ({ body: row.ref("excluded.body") })),
          ),
      ),
    ];
  }

  writes({ head, records, blobs, entries, receipts }: Omit<Writes, "keys">): Statement[] {
    const [added, removed]: [string[][], string[][]] = [[], []];
    for (const [entry, isAdded] of entries) (isAdded ? added : removed).push([entry]);
    return [
      ...this.setBodies("waybill_records", records),
      ...this.setBodies("waybill_blobs", blobs),
      ...this.#many("drop entries", removed, (places) =>
        this.db.deleteFrom("waybill_index").where("entry", "in", places),
      ),
      ...this.#many("add entries", added, (places) =>
        this.db.insertInto("waybill_index").values(places.map((entry) => ({ entry }))),
      ),
      ...this.#many(
        "append",
        receipts.map(({ seq, key, line }) => [seq, key, line]),
        (places) =>
          this.db
            .insertInto("waybill_receipts")
            .values(places.map((blank) => ({ seq: 0, key: blank, line: blank }))),
      ),
      this.setHead(head),
    ];
  }
}
