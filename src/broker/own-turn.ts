import { setImmediate } from "node:timers/promises";
import { Turns } from "./turns.ts";

/** One for the process, as the main thread is. */
const mainThread = new Turns();

/**
 * Runs a step that takes milliseconds in a turn of the event loop that it shares with no other such step, so that
 * small requests are answered between them. A step must never wait for a caller.
 */
export function inOwnTurn<T>(step: () => T | Promise<T>): Promise<T> {
  return mainThread.take("", async () => {
    await setImmediate();
    return step();
  });
}
