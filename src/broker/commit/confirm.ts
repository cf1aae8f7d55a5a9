import type { InputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { reconcile as reconcileRule } from "../../decide/commit/reconcile.ts";
import { type Finding, settle } from "../../decide/commit/settle.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Effect, Intent, Operation } from "../../decide/core/operation.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { type Broker, decide, findVisible, type Request } from "../context.ts";
import { entriesIn } from "../queries/paging.ts";
import { addressOf } from "./facts.ts";

type Sighting = { seen: "landed" | "absent" } | { seen: "unreadable"; fault: Reason };

async function shows(broker: Broker, { type, pins, memo = {}, address }: Effect): Promise<boolean> {
  const connector = Object.keys(pins).length > 0 ? broker.connectors.get(type) : undefined;
  const cannotTell = (cause: string) => new EffectRefusal(reason("reconcile_needs_finding", cause));
  if (!connector) throw cannotTell("the broker has nothing to look for");
  if (address !== undefined && address !== addressOf(broker, type, pins))
    throw cannotTell("the target has been pointed elsewhere since this was sent");
  return connector.hasLanded(pins, memo);
}

/** Why an effect that landed earlier cannot be called done now. With `exactly`, the target must not have moved on. */
export async function unseenFault(
  broker: Broker,
  done: Effect & { receipt: number },
  { exactly = false } = {},
): Promise<Reason | undefined> {
  const connector = broker.connectors.get(done.type);
  // With nothing to look it up by, it was an event that cannot be taken back.
  if (!connector || (!connector.isCurrent && !done.memo)) return undefined;
  try {
    const isShown =
      exactly && connector.isCurrent
        ? connector.isCurrent(done.pins)
        : connector.hasLanded(done.pins, done.memo ?? {});
    if (await isShown) return undefined;
    return reason(
      "effect_undone",
      `${done.action} landed (receipt ${done.receipt}), and its target does not show it now`,
    );
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw error;
    return error.reason.code === "reconcile_needs_finding" ? undefined : error.reason;
  }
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
    const isRival = other.action === seen.action && other.id !== seen.id && other.address === seen.address;
    if (isRival && (await shows(broker, other))) shown.push(other);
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

/** Receipts any abandoned try at this plan that has landed after all. `faults` are those that kept it from looking. */
export async function lookForLateLandings(
  broker: Broker,
  operation: Operation,
): Promise<{ lookedFor: number[]; faults: Reason[] }> {
  const tries = (await sharersOfPlan(broker, operation)).flatMap(({ key, abandoned = [] }) =>
    abandoned.map((intent) => ({ key, intent })),
  );
  const sightings = await Promise.all(tries.map(({ key, intent }) => lookAgain(broker, key, intent)));
  const faults = sightings.flatMap((sighting) =>
    sighting.seen === "unreadable" && sighting.fault.state === "retryable" ? [sighting.fault] : [],
  );
  return { lookedFor: tries.map(({ intent }) => intent.id), faults };
}

/** The operation, those above it, and any others of its family that have sent something of the same plan. */
async function sharersOfPlan({ ledger }: Broker, operation: Operation): Promise<Operation[]> {
  const line = [operation];
  for (let above = operation.terms?.parent; above !== undefined; ) {
    const parent = await ledger.get("operation", above);
    if (parent) line.push(parent);
    above = parent?.terms?.parent;
  }
  for await (const { key } of entriesIn(ledger, [INDEX.sendingFor(line.at(-1)?.key ?? "")], 100)) {
    const sender = line.some((each) => each.key === key) ? undefined : await ledger.get("operation", key);
    if (sender) line.push(sender);
  }
  return line;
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
