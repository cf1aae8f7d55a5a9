import { CANNOT_CHECK } from "../../api/unknown-text.ts";
import type { EffectAnswer } from "../../api/views.ts";
import type { SendResult } from "../../connectors/connector.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { addressOf } from "../../decide/commit/facts.ts";
import { type Observation, settle } from "../../decide/commit/settle.ts";
import { type Asked, effectOnly, isRepeatOf } from "../../decide/core/effect.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Effect, Intent, Operation } from "../../decide/core/operation.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { type Broker, decide } from "../context.ts";
import { entriesIn } from "../queries/paging.ts";

type TargetReading =
  { seen: "landed" | "absent" } | { seen: "unreadable"; fault: Reason; retryAfterMs?: number | undefined };

async function shows(broker: Broker, { type, pins, memo = {}, address }: Effect): Promise<boolean> {
  const connector = Object.keys(pins).length > 0 ? broker.connectors.get(type) : undefined;
  const cannotTell = (cause: string) => new EffectRefusal(reason("reconcile_needs_finding", cause));
  if (!connector) throw cannotTell("the broker has nothing to look for");
  if (
    address !== undefined &&
    address !== addressOf({ kinds: broker.connectors, crypto: broker.crypto }, type, pins)
  )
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
        : connector.hasLanded(done.pins, done.memo ?? {}, true);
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

/** The same for the last effect of each kind, apart from any that landed after receipt `since`. */
export async function unseenNow(
  broker: Broker,
  { executed = [], terms, followed }: Operation,
  since = Number.POSITIVE_INFINITY,
): Promise<Reason[]> {
  // A merge may squash the commits and delete their branch. And others may change what was added on request.
  if (followed?.end === "merged") return [];
  const isPlanned = ({ type }: Effect) =>
    terms?.effects.some((each) => each.type === type && !each.params) ?? true;
  const latest = new Map(executed.filter(isPlanned).map((effect) => [effect.type, effect]));
  const earlier = [...latest.values()].filter(({ receipt }) => receipt <= since);
  return (await Promise.all(earlier.map((done) => unseenFault(broker, done)))).flatMap(
    (fault) => fault ?? [],
  );
}

/** Reads the target. If it shows an intent through another try that landed, that try is settled first. */
export async function lookFor(broker: Broker, key: string, effect: Effect | Intent): Promise<TargetReading> {
  try {
    if (!(await shows(broker, effect))) return { seen: "absent" };
    const landed = "id" in effect && (await tryThatLanded(broker, key, effect));
    if (landed && landed !== effect) await settleBy(broker, key, landed, { seen: "landed" });
    return { seen: "landed" };
  } catch (error) {
    if (error instanceof EffectRefusal)
      return { seen: "unreadable", fault: error.reason, retryAfterMs: error.retryAfterMs };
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

function observationOf({ connectors }: Broker, { type, pins }: Intent, reading: TargetReading): Observation {
  if (reading.seen === "landed") return { outcome: "landed" };
  if (reading.seen !== "unreadable") {
    const needsFinding = connectors.get(type)?.isSafeToRepeat?.(pins) ? undefined : true;
    return { outcome: "unseen", message: "the target does not show it", needsFinding };
  }
  const { code, message } = reading.fault;
  return code === "reconcile_needs_finding"
    ? { outcome: "unseen", message: `${CANNOT_CHECK}, since ${message}`, needsFinding: true }
    : { outcome: "unseen", message };
}

async function settleBy(
  broker: Broker,
  key: string,
  intent: Intent,
  reading: TargetReading,
): Promise<TargetReading> {
  await decide(broker, settle, { key, intent, observation: observationOf(broker, intent, reading) });
  return reading;
}

export async function observe(broker: Broker, key: string, intent: Intent): Promise<Observation> {
  return observationOf(broker, intent, await lookFor(broker, key, intent));
}

/** What the one send came to. Only a definite refusal, or a target that has shown it, needs no reading. */
export async function confirm(
  broker: Broker,
  key: string,
  intent: Intent,
  sent: SendResult,
): Promise<Observation> {
  if (sent.outcome === "refused") return sent;
  if (sent.outcome === "confirmed") return { outcome: "landed", wasThere: sent.wasThere };
  const seen = await observe(broker, key, intent);
  if (seen.outcome === "landed") return { ...seen, wasTaken: sent.outcome === "accepted" };
  if (seen.outcome !== "unseen" || sent.outcome !== "unknown") return seen;
  // Any further lines are what the target printed, and stay apart from the broker's words.
  const [headline, ...printed] = sent.message.split("\n");
  return { ...seen, isOver: sent.isOver, message: [`${headline}; ${seen.message}`, ...printed].join("\n") };
}

/** A repeat of a proposal that was executed gets the first result, for as long as the target shows exactly that. */
export async function firstResult(
  broker: Broker,
  { key, executed }: Operation,
  asked: Asked,
): Promise<EffectAnswer | { faults: Reason[] } | undefined> {
  const done = executed?.findLast((effect) => isRepeatOf(effect, asked));
  if (!done) return undefined;
  const fault = await unseenFault(broker, done, { exactly: true });
  if (!fault) return { decision: "EXECUTED", key, effect: effectOnly(done), receipt: done.receipt };
  return fault.code === "effect_undone" ? undefined : { faults: [fault] };
}

/** Reads the target for an intent whose outcome is not known. Nothing is ever sent again. */
export async function lookAgain(broker: Broker, key: string, intent: Intent): Promise<TargetReading> {
  return settleBy(broker, key, intent, await lookFor(broker, key, intent));
}

/** Receipts any abandoned try at this plan that has landed after all. `faults` are those that kept it from looking. */
export async function lookForLateLandings(
  broker: Broker,
  operation: Operation,
): Promise<{ lookedFor: number[]; faults: Reason[]; retryAfterMs: number }> {
  const tries = (await sharersOfPlan(broker, operation)).flatMap(({ key, abandoned = [] }) =>
    abandoned.map((intent) => ({ key, intent })),
  );
  const readings = await Promise.all(tries.map(({ key, intent }) => lookAgain(broker, key, intent)));
  const faults = readings.flatMap((reading) =>
    reading.seen === "unreadable" && reading.fault.state === "retryable" ? [reading.fault] : [],
  );
  const pauses = readings.map((reading) => (reading.seen === "unreadable" && reading.retryAfterMs) || 0);
  return { lookedFor: tries.map(({ intent }) => intent.id), faults, retryAfterMs: Math.max(0, ...pauses) };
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
