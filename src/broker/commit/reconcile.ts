import type { InputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { type Reconciliation, reconcile as reconcileRule } from "../../decide/commit/reconcile.ts";
import type { Effect, Intent } from "../../decide/core/operation.ts";
import { type Broker, decide, findVisible, type Request } from "../context.ts";
import { lookFor } from "./confirm.ts";

/** Where a second send could have a second effect, not seeing the first is no ground to send again. */
async function conclusiveReading(
  broker: Broker,
  key: string,
  effect: Effect | Intent,
): Promise<Reconciliation["seen"]> {
  const { seen } = await lookFor(broker, key, effect);
  return seen === "absent" && !broker.connectors.get(effect.type)?.isSafeToRepeat?.(effect.pins)
    ? "unreadable"
    : seen;
}

/** Settles the named action, or each one whose outcome is unknown. */
export function reconcile(request: Request, { key, action, finding }: InputOf<"reconcile">): Promise<Answer> {
  const { broker } = request;
  const caller = { ...request.caller, requestId: undefined };
  // In turn, so that a send that this broker has started is over before anybody gives it up.
  return broker.turns.take(key, async () => {
    const operation = caller.isOperator ? await findVisible(request, key) : undefined;
    const open = [...(operation?.intent ? [operation.intent] : []), ...(operation?.doubts ?? [])];
    const [first, ...others] = open.filter((effect) => action === undefined || effect.action === action);
    const settleOne = async (effect: Effect | undefined) =>
      decide(broker, reconcileRule, {
        caller,
        key,
        action: effect?.action ?? action ?? "",
        intentId: effect === operation?.intent ? operation?.intent?.id : undefined,
        seen: effect ? await conclusiveReading(broker, key, effect) : "unreadable",
        stated: finding,
      });
    let answer = await settleOne(first);
    for (const effect of others) if (answer.decision !== "REJECT") answer = await settleOne(effect);
    return answer;
  });
}
