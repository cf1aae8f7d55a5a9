import Database from "better-sqlite3";
import { LOCK_WAIT_MS } from "./store.ts";

/**
 * Takes the system's lock on a file, and gives the function that releases it. Node has no such call, but SQLite
 * makes it. Unlike a lock file's, it ends with a killed holder and outlasts a paused one.
 */
export function lockFile(path: string, waitMs = LOCK_WAIT_MS): () => void {
  const file = new Database(path, { timeout: waitMs });
  try {
    file.exec("pragma journal_mode = memory; begin exclusive");
  } catch (error) {
    file.close();
    throw error;
  }
  return () => void file.close();
}
