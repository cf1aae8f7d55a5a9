import type { InputOf } from "../api/endpoints.ts";
import type { Answer } from "../api/views.ts";
import { EffectRefusal } from "../connectors/connector.ts";
import type { Effect, Intent, Operation } from "../decide/operation.ts";
import { reconcile as reconcileRule } from "../decide/reconcile.ts";
import { type Finding, settle } from "../decide/settle.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { type Broker, decide, findVisible, type Request } from "./context.ts";

type Sighting = { seen: "landed" | "absent" } | { seen: "unreadable"; fault: Reason };

async function shows(broker: Broker, { type, pins, memo = {} }: Effect): Promise<boolean> {
  const connector = Object.keys(pins).length > 0 ? broker.connectors.get(type) : undefined;
  if (connector) return connector.hasLanded(pins, memo);
  throw new EffectRefusal(reason("reconcile_needs_finding", "the broker has nothing to look for"));
}

/** Reads the target. If it shows an intent through another try that landed, that try is settled first. */
async function lookFor(broker: Broker, key: string, effect: Effect | Intent): Promise<Sighting> {
  try {
    if (!(await shows(broker, effect))) return { seen: "absent" };
    const landed = "id" in effect && (await tryThatLanded(broker, key, effect));
    if (landed && landed !== effect) await settleBy(broker, key, landed, { seen: "landed" });
    return { seen: "landed" };
  } catch (error) {
    if (error instanceof EffectRefusal) return { seen: "unreadable", fault: error.reason };
    throw error;
  }
}

/**
 * One try may build on another, and so make the target show an effect that never landed by itself.
 * Of those that show, the one that landed is the latest that no other builds on.
 */
async function tryThatLanded(broker: Broker, key: string, seen: Intent): Promise<Intent> {
  const { abandoned = [], intent: live } = (await broker.ledger.get("operation", key)) ?? {};
  const shown = [seen];
  for (const other of [...abandoned, ...(live ? [live] : [])]) {
    if (other.action === seen.action && other.id !== seen.id && (await shows(broker, other)))
      shown.push(other);
  }
  const connector = broker.connectors.get(seen.type);
  const [latest = seen, ...earlier] = shown.sort((a, b) => b.id - a.id);
  let landed = latest;
  for (const other of earlier) {
    if (await connector?.buildsOn?.(other.pins, landed.pins)) landed = other;
  }
  return landed;
}

function findingOf(sighting: Sighting): Finding {
  if (sighting.seen === "landed") return { outcome: "landed" };
  return {
    outcome: "unseen",
    message: sighting.seen === "unreadable" ? sighting.fault.message : "the target does not show it",
  };
}

async function settleBy(broker: Broker, key: string, intent: Intent, sighting: Sighting): Promise<Sighting> {
  await decide(broker, settle, { key, intent, finding: findingOf(sighting) });
  return sighting;
}

export async function findingFor(broker: Broker, key: string, intent: Intent): Promise<Finding> {
  return findingOf(await lookFor(broker, key, intent));
}

/** Reads the target for an intent whose outcome is not known. Nothing is ever sent again. */
export async function lookAgain(broker: Broker, key: string, intent: Intent): Promise<Sighting> {
  return settleBy(broker, key, intent, await lookFor(broker, key, intent));
}

/** Receipts any abandoned intent that has landed after all. Gives the faults that kept it from looking. */
export async function lookForLateLandings(
  broker: Broker,
  { key, abandoned = [] }: Operation,
): Promise<Reason[]> {
  const sightings = await Promise.all(abandoned.map((intent) => lookAgain(broker, key, intent)));
  return sightings.flatMap((sighting) =>
    sighting.seen === "unreadable" && sighting.fault.state === "retryable" ? [sighting.fault] : [],
  );
}

/** Where a second send could have a second effect, not seeing the first is no ground to send again. */
async function conclusiveSighting(
  broker: Broker,
  key: string,
  effect: Effect | Intent,
): Promise<Sighting["seen"]> {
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
        seen: effect ? await conclusiveSighting(broker, key, effect) : "unreadable",
        stated: finding,
      });
    let answer = await settleOne(first);
    for (const effect of others) if (answer.decision !== "REJECT") answer = await settleOne(effect);
    return answer;
  });
}
