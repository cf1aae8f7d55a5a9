import { type Compilable, type Kysely, sql } from "kysely";

export interface Tables {
  /** One row, which is also the lock on PostgreSQL. */
  waybill_head: {
    format: number;
    seq: number;
    digest: string | null;
    time: number;
    version: number;
    /** Names the ledger that this one was moved to. Nothing is written here any more. */
    moved_to: string | null;
  };
  waybill_records: { id: string; body: string };
  waybill_blobs: { id: string; body: Uint8Array };
  waybill_index: { entry: string };
  waybill_receipts: { seq: number; key: string | null; line: string };
}

export type Flavour = "sqlite" | "postgres";

type Migration = (db: Kysely<Tables>, flavour: Flavour) => Compilable[];

/** Format N is reached by the first N of these. One that has been released is never changed. */
export const MIGRATIONS: Migration[] = [
  (db, flavour) => {
    const isSqlite = flavour === "sqlite";
    // Sorted by byte, whatever the database's own collation.
    const name = isSqlite ? sql`text` : sql`text collate "C"`;
    const count = isSqlite ? "integer" : "bigint";
    const keyed = (table: string) =>
      db.schema.createTable(table).addColumn("id", name, (column) => column.primaryKey());
    return [
      db.schema
        .createTable("waybill_head")
        .addColumn("format", "integer")
        .addColumn("seq", count)
        .addColumn("digest", "text")
        .addColumn("time", count)
        .addColumn("version", count)
        .addColumn("moved_to", "text"),
      db.insertInto("waybill_head").values({ format: 1, seq: 0, time: 0, version: 0 }),
      keyed("waybill_records").addColumn("body", "text", (column) => column.notNull()),
      keyed("waybill_blobs").addColumn("body", isSqlite ? "blob" : "bytea", (column) => column.notNull()),
      db.schema
        .createTable("waybill_index")
        .addColumn("entry", name, (column) => column.primaryKey())
        .modifyEnd(isSqlite ? sql`without rowid` : sql``),
      db.schema
        .createTable("waybill_receipts")
        .addColumn("seq", count, (column) => column.primaryKey())
        .addColumn("key", name)
        .addColumn("line", "text", (column) => column.notNull()),
      db.schema.createIndex("waybill_receipts_by_key").on("waybill_receipts").columns(["key", "seq"]),
    ];
  },
];

export const FORMAT = MIGRATIONS.length;
