import type { Intent } from "../../decide/core/operation.ts";
import { prolong } from "../../decide/work/prolong.ts";
import { type Broker, decide } from "../context.ts";
import { limitsOf } from "../home/settings.ts";

/** Keeps an intent under way for as long as its send lasts. If this broker dies, it soon counts as unknown. */
export function whileSending<T>(
  broker: Broker,
  key: string,
  { id, type }: Intent,
  sending: Promise<T>,
): Promise<T> {
  if (!broker.connectors.get(type)?.mayTakeLong) return sending;
  const { sendMs } = limitsOf(broker.home.settings);
  // If this fails, the outcome only shows as unknown until the answer comes.
  const renew = () => decide(broker, prolong, { key, id, byMs: sendMs }).catch(() => {});
  const timer = setInterval(renew, sendMs / 2);
  return sending.finally(() => clearInterval(timer));
}
