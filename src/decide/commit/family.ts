// Work that is passed on shares its parent's plan: one planned action has one effect, whoever performs it.

import type { Handoff, PlannedAction } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { type Draft, StaleCheck } from "../core/draft.ts";
import { isSameEffect } from "../core/effect.ts";
import { INDEX } from "../core/indexes.ts";
import { type Effect, type Intent, isOpen, type Operation } from "../core/operation.ts";
import type { BrokerFacts } from "./facts.ts";
import { sameOrNarrowerThan } from "./narrowing.ts";

/** A handoff that the work was passed on from, as it was checked, and the actions of its plan that the proposal could be. */
export interface Ancestor {
  key: string;
  revision: number;
  actions: string[];
}

export function ancestorFor(
  planned: PlannedAction,
  { operation: { key, revision }, handoff }: { operation: Operation; handoff: Handoff },
  kinds: BrokerFacts["kinds"],
): Ancestor {
  const wider = (handoff.planned_actions ?? []).filter((above) =>
    sameOrNarrowerThan([above], kinds)(planned),
  );
  return { key, revision, actions: wider.map(({ name }) => name) };
}

export function descendantsOf(draft: Draft, key: string): Operation[] {
  return draft.find(INDEX.childrenOf(key)).flatMap((childKey) => {
    const child = draft.get("operation", childKey);
    return [...(child ? [child] : []), ...descendantsOf(draft, childKey)];
  });
}

/** The sends of one planned action that are under way or still watched, by its own receiver or by work passed on from it. */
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
    [by.intent ?? [], by.abandoned ?? []]
      .flat()
      .filter(({ action, standsFor = [] }) => [{ key: by.key, action }, ...standsFor].some(isForIt))
      .map((intent) => ({ by, intent })),
  );
}

/**
 * A restore puts only open work in doubt. Of a parent that had ended by then, nobody has said which of its spare
 * actions its children used up in the time that was lost.
 */
function forgottenUseFault({ control }: Draft, parent: Operation): Reason | undefined {
  if (!control.wentBack || isOpen(parent) || parent.status.since > control.wentBack.at) return undefined;
  const cause = `this was passed on from ${parent.key}, which had ended before the restore`;
  return reason("signed_before_restore", `${cause}, so what is left of its plan may have been used already`);
}

/**
 * Chooses the planned action that an effect uses up in each handoff above it, and makes sure that nobody else is
 * performing any of them. `lookedFor` are the abandoned tries that are known not to have landed.
 */
export function reserveAction(
  draft: Draft,
  operation: Operation,
  {
    proposal,
    ancestors,
    pinsState,
  }: { proposal: Effect; ancestors: readonly Ancestor[]; pinsState: boolean },
  lookedFor: readonly number[],
): Pick<Effect, "standsFor"> | { fault: Reason } {
  const chosen = [];
  for (const { key, actions } of [{ key: operation.key, actions: [proposal.action] }, ...ancestors]) {
    const owner = draft.get("operation", key);
    const action = actions.find((name) => !owner?.executed?.some((done) => done.action === name));
    if (!owner || action === undefined)
      return {
        fault: reason(
          "effect_already_executed",
          `this was passed on from ${key}, which has used up the action that they share`,
        ),
      };

    const forgotten = key !== operation.key && forgottenUseFault(draft, owner);
    if (forgotten) return { fault: forgotten };

    const tries = triesAt(draft, owner, action);
    const isInDoubt = owner.doubts?.some((doubt) => doubt.action === action);
    const sender = isInDoubt ? owner : tries.find(({ by, intent }) => by.intent?.id === intent.id)?.by;
    if (sender)
      return {
        fault: reason("effect_under_way", `${action} has been sent under ${sender.key}, and is not settled`),
      };
    if (tries.some(({ intent }) => !lookedFor.includes(intent.id))) throw new StaleCheck();
    // With no compare-and-swap, a target keeps only the very same request from taking effect twice.
    if (!pinsState && tries.some(({ intent }) => intent.mayStillLand && !isSameEffect(intent, proposal)))
      return {
        fault: reason("earlier_request_may_land", `an earlier ${action} with other content may still land`),
      };
    chosen.push({ key, action });
  }
  return { standsFor: ancestors.length > 0 ? chosen.slice(1) : undefined };
}
