import type { InputOf } from "../api/endpoints.ts";
import type { Answer } from "../api/views.ts";
import { EffectRefusal } from "../connectors/connector.ts";
import type { Effect, Intent, Operation } from "../decide/operation.ts";
import { reconcile as reconcileRule } from "../decide/reconcile.ts";
import { type Finding, settle } from "../decide/settle.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { type Broker, decide, findVisible, type Request } from "./context.ts";

type Sighting = { seen: "landed" | "absent" } | { seen: "unreadable"; fault: Reason };

async function lookFor(broker: Broker, { type, pins, memo = {} }: Effect): Promise<Sighting> {
  const connector = Object.keys(pins).length > 0 ? broker.connectors.get(type) : undefined;
  if (!connector)
    return {
      seen: "unreadable",
      fault: reason("reconcile_needs_finding", "the broker has nothing to look for"),
    };
  try {
    return { seen: (await connector.hasLanded(pins, memo)) ? "landed" : "absent" };
  } catch (error) {
    if (error instanceof EffectRefusal) return { seen: "unreadable", fault: error.reason };
    throw error;
  }
}

function findingOf(sighting: Sighting): Finding {
  if (sighting.seen === "landed") return { outcome: "landed" };
  return {
    outcome: "unseen",
    message: sighting.seen === "unreadable" ? sighting.fault.message : "the target does not show it",
  };
}

export async function findingFor(broker: Broker, key: string, intent: Intent): Promise<Finding> {
  return findingOf(await lookForTry(broker, key, intent));
}

/** Reads the target for an intent whose outcome is not known. Nothing is ever sent again. */
export async function lookAgain(broker: Broker, key: string, intent: Intent): Promise<Sighting> {
  const sighting = await lookForTry(broker, key, intent);
  await decide(broker, settle, { key, intent, finding: findingOf(sighting) });
  return sighting;
}

const commitsIn = ({ observed }: Intent) => Number(observed.commits ?? 0);
const fullestFirst = (a: Intent, b: Intent) => commitsIn(b) - commitsIn(a) || b.id - a.id;

/**
 * One try may build on another, and so make the target show an effect that never landed by itself.
 * Of those that show, the fullest is the one that landed, and it is settled before this one can be.
 */
async function lookForTry(broker: Broker, key: string, intent: Intent): Promise<Sighting> {
  const sighting = await lookFor(broker, intent);
  if (sighting.seen !== "landed") return sighting;
  const { abandoned = [], intent: live } = (await broker.ledger.get("operation", key)) ?? {};
  const fuller = [...abandoned, ...(live ? [live] : [])].filter(
    (other) => other.action === intent.action && fullestFirst(other, intent) < 0,
  );
  for (const other of fuller.sort(fullestFirst)) {
    const ofOther = await lookFor(broker, other);
    if (ofOther.seen === "absent") continue;
    if (ofOther.seen === "landed")
      await decide(broker, settle, { key, intent: other, finding: findingOf(ofOther) });
    return ofOther;
  }
  return sighting;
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
  const { seen } = await ("id" in effect ? lookForTry(broker, key, effect) : lookFor(broker, effect));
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
