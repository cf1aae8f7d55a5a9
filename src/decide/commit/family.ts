// Work that is passed on shares its parent's plan: one planned action has one effect, whoever performs it.
import { effectOf } from "../../ledger/effects.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Draft } from "../core/draft.ts";
import { INDEX } from "../core/indexes.ts";
import type { Effect, Intent, Operation } from "../core/operation.ts";

/** A handoff that the work was passed on from, and the actions of its plan that the proposal could be. */
export interface Ancestor {
  key: string;
  packetSha256: string;
  actions: string[];
}

/** Nearest first. */
export function ancestorsOf(draft: Draft, { terms }: Operation): Operation[] {
  const parent = terms?.parent === undefined ? undefined : draft.get("operation", terms.parent);
  return parent ? [parent, ...ancestorsOf(draft, parent)] : [];
}

export function descendantsOf(draft: Draft, key: string): Operation[] {
  return draft.find(INDEX.childrenOf(key)).flatMap((childKey) => {
    const child = draft.get("operation", childKey);
    return [...(child ? [child] : []), ...descendantsOf(draft, childKey)];
  });
}

export const triesOf = ({ intent, abandoned = [] }: Operation): Intent[] =>
  intent ? [intent, ...abandoned] : abandoned;

/** The sends of one planned action that are not settled for good, by its own receiver or by work passed on from it. */
export function triesAt(
  draft: Draft,
  operation: Operation,
  action: string,
): { by: Operation; intent: Intent }[] {
  const isForIt = (each: { key: string; action: string }) =>
    each.key === operation.key && each.action === action;
  const senders = draft
    .find(INDEX.sendingFor(operation.key))
    .flatMap((key) => draft.get("operation", key) ?? []);
  return [operation, ...senders].flatMap((by) =>
    triesOf(by)
      .filter(({ action, standsFor = [] }) => [{ key: by.key, action }, ...standsFor].some(isForIt))
      .map((intent) => ({ by, intent })),
  );
}

/** Why a planned action cannot be started now, if somebody has it under way. */
export function underWayFault(draft: Draft, operation: Operation, action: string): Reason | undefined {
  const live = triesAt(draft, operation, action).find(({ by, intent }) => by.intent?.id === intent.id);
  const sender = live?.by.key ?? (effectOf(draft.claim(operation.key), action) && operation.key);
  return sender
    ? reason("effect_under_way", `${action} has been sent under ${sender}, and is not settled`)
    : undefined;
}

/** Chooses the planned action that an effect uses up in each handoff above it. */
export function actionsAbove(
  draft: Draft,
  ancestors: readonly Ancestor[],
): { standsFor: NonNullable<Effect["standsFor"]> } | { fault: Reason } {
  const standsFor = [];
  for (const { key, actions } of ancestors) {
    const ancestor = draft.get("operation", key);
    const action = actions.find((name) => !ancestor?.executed?.some((done) => done.action === name));
    if (!ancestor || action === undefined)
      return {
        fault: reason(
          "effect_already_executed",
          `${key}, which passed this on, has had all that it plans of it`,
        ),
      };
    const fault = underWayFault(draft, ancestor, action);
    if (fault) return { fault };
    standsFor.push({ key, action });
  }
  return { standsFor };
}
