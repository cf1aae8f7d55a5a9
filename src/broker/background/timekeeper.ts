import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import type { Broker } from "../context.ts";

const LOOK_EVERY_MS = 250;
const PAUSE_AFTER_ERROR_MS = 5 * SECOND;

/** Keeps the ledger's time with the clock while no command comes to do so, until the signal. */
export async function watchClock({ ledger, log }: Broker, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    let pauseMs = LOOK_EVERY_MS;
    try {
      await ledger.keepTime();
    } catch (error) {
      log.error({ cause: messageOf(error) }, "the ledger's time could not be stored");
      pauseMs = PAUSE_AFTER_ERROR_MS;
    }
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
}
