import { existsSync } from "node:fs";
import { isDatabaseUrl } from "../location.ts";
import { missing } from "../store.ts";
import type { OpenOptions } from "../types.ts";
import type { Database } from "./database.ts";
import { formatOf, migrate } from "./migrate.ts";
import { FORMAT } from "./schema.ts";

/** The database as it is, with or without a ledger. */
export async function connectTo(
  location: string,
  { readOnly = false, connections }: OpenOptions = {},
): Promise<Database> {
  return isDatabaseUrl(location)
    ? (await import("./postgres.ts")).openPostgres(location, connections)
    : (await import("./sqlite.ts")).openSqlite(location, readOnly);
}

/** A database whose ledger is of today's format. Undefined if it has none and may not be given one. */
export async function openDatabase(
  location: string,
  { create = true, readOnly = false, connections }: OpenOptions,
): Promise<Database | undefined> {
  if (!isDatabaseUrl(location) && !existsSync(location)) {
    if (!create) throw missing(location);
    if (readOnly) return undefined;
  }
  const database = await connectTo(location, { readOnly, connections });
  try {
    const format = await formatOf(database);
    if (format === 0 && !create) throw missing(database.name);
    if (format > 0 || !readOnly) {
      if (format < FORMAT) await migrate(database);
      return database;
    }
  } catch (error) {
    await database.close();
    throw error;
  }
  await database.close();
  return undefined;
}
