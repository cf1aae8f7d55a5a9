import { isJsonLedger } from "./location.ts";
import { memoryStore } from "./memory.ts";
import { sequence } from "./sequencer.ts";
import type { Store } from "./store.ts";
import type { OpenOptions, Sequencer } from "./types.ts";

/** Each store is loaded only if it is asked for, which one-shot commands feel. */
async function openStore(location: string | undefined, options: OpenOptions): Promise<Store> {
  if (location === undefined) return memoryStore();
  if (isJsonLedger(location)) return (await import("./json-file.ts")).jsonFileStore(location, options);
  const database = await (await import("./sql/open.ts")).openDatabase(location, options);
  return database
    ? (await import("./sql/sql-store.ts")).sqlStore(database, options.readOnly === true)
    : memoryStore();
}

/** With no location, in memory. `*.json` is a JSON file, a `postgres://` URL is PostgreSQL, and all else a SQLite file. */
export async function openSequencer(
  location: string | undefined,
  options: OpenOptions = {},
): Promise<Sequencer> {
  return sequence(await openStore(location, options), options);
}
