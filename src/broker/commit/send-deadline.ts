import type { Intent } from "../../decide/core/operation.ts";
import type { Broker } from "../context.ts";
import { limitsOf } from "../home/settings.ts";

/**
 * To be called before an intent is asked for, so that a broker that is paused after that starts no send.
 * The function that it gives works out the connector's deadline, by whichever clock leaves the least time.
 */
export function startSendClock({ home, ledger }: Broker): (intent: Intent) => number {
  const { sendMs } = limitsOf(home.settings);
  const [wallEnd, monotonicEnd] = [Date.now() + sendMs, performance.now() + sendMs];
  return ({ deadline }) =>
    Math.min(wallEnd, Date.now() + Math.min(monotonicEnd - performance.now(), deadline - ledger.now()));
}
