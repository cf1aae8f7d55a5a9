// The first release did not record where a target was when it was agreed to, nor which action of its parent a child used up.
// A broker fills both in once, before it takes a request. Neither can widen what anybody signed.

import type { Pins } from "../../api/views.ts";
import { classify } from "../../lifecycle/classify.ts";
import { own } from "../../protocol/values.ts";
import type { Ancestor } from "../commit/family.ts";
import { creditAncestors } from "../commit/settle.ts";
import { isListedFirst } from "../core/advice.ts";
import { type Draft, rule } from "../core/draft.ts";
import { type Effect, isExecuted } from "../core/operation.ts";
import { CONTROL } from "../core/records.ts";

export interface OperationUpgrade {
  key: string;
  /** By action: where its target is now, and the actions that it could be in each handoff above. */
  addresses: Pins;
  ancestors: Record<string, Ancestor[]>;
}

function withStandsFor<E extends Effect>(draft: Draft, effect: E, ancestors: readonly Ancestor[] = []): E {
  const standsFor = ancestors.flatMap(({ key, actions }) => {
    const above = draft.get("operation", key);
    const action = actions.find((name) => above && !isExecuted(above, name));
    return action === undefined ? [] : [{ key, action }];
  });
  return ancestors.length > 0 ? { ...effect, standsFor } : effect;
}

export const upgradeOperation = rule((draft, { key, addresses, ancestors }: OperationUpgrade): void => {
  const operation = draft.get("operation", key);
  // Having addresses marks it as done, for a start that was interrupted and for a second broker.
  if (!operation || operation.addresses || draft.control.isUpgraded) return;
  const upgraded = <E extends Effect>(effect: E): E => ({
    ...withStandsFor(draft, effect, own(ancestors, effect.action)),
    address: own(addresses, effect.action),
  });
  // What is credited to a parent has an address, and has been credited to all above it too.
  for (const done of operation.executed?.filter(({ address }) => !address) ?? []) {
    const effect = upgraded(done);
    if (effect.standsFor?.length) creditAncestors(draft, operation, effect, done.receipt);
  }
  const { intent, abandoned } = operation;
  draft.put("operation", key, {
    ...operation,
    addresses,
    intent: intent && upgraded(intent),
    abandoned: abandoned?.map(upgraded),
  });
});

/** The first release listed work by its state alone. */
export const listIfNeedy = rule((draft, { key }: { key: string }): void => {
  const operation = draft.get("operation", key);
  // If time has changed its state since it was stored, the sweeper lists it anew anyway.
  if (operation && isListedFirst(operation, classify(operation.history, draft.now)))
    draft.put("operation", key, { ...operation, status: { ...operation.status, isListedFirst: true } });
});

export const finishUpgrade = rule((draft, addressOfGrant: ReadonlyMap<string, string | undefined>): void => {
  if (draft.control.isUpgraded) return;
  for (const [id, address] of addressOfGrant) {
    const grant = draft.get("grant", id);
    if (grant) draft.put("grant", id, { ...grant, address: grant.address ?? address });
  }
  draft.put("control", CONTROL, { ...draft.control, isUpgraded: true });
});
