import { failureOf, openDriver } from "./sqlite-driver.ts";
import { LOCK_WAIT_MS } from "./store.ts";

/**
 * Takes the system's lock on a file, and gives the function that releases it. Node has no such call, but SQLite
 * makes it. Unlike a lock file's, it ends with a killed holder and outlasts a paused one.
 */
export function lockFile(path: string, waitMs = LOCK_WAIT_MS): () => void {
  const file = openDriver(path, { timeout: waitMs });
  try {
    file.exec("pragma journal_mode = memory; begin exclusive");
  } catch (error) {
    file.close();
    throw error;
  }
  return () => void (file.isOpen && file.close());
}

/** Gives the function that releases the lock, or undefined if somebody has it. */
export function tryLock(path: string): (() => void) | undefined {
  try {
    return lockFile(path, 0);
  } catch (error) {
    if (failureOf(error) === "busy") return undefined;
    throw error;
  }
}
