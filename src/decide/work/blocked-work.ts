import type { Policy } from "../../protocol/policy.ts";
import { Steps, unlessOutOfSteps } from "../../protocol/steps.ts";
import { assertRegistryVersion, type Caller, rule } from "../core/draft.ts";
import { blockersOf } from "./exclusive-paths.ts";

export interface InboxPage {
  caller: Caller;
  policy: Policy;
  keys: string[];
}

/**
 * Some of the keys that the caller would try for in vain, each with the other keys that this rests on.
 * It reads no packet and changes nothing. What it leaves out still has to pass every check of a claim.
 */
export const findBlocked = rule((draft, { caller, policy, keys }: InboxPage): Map<string, string[]> => {
  assertRegistryVersion(draft, caller.registryVersion);
  // Paths that come from the receiver's defaults may no longer be those that the terms were stored with.
  const weighsPaths = policy.exclusivePaths && policy.defaults.owned_paths === undefined;
  const blocked = new Map<string, string[]>();
  // All the keys share the steps of one claim, so that this holds the lock no longer.
  const steps = new Steps();
  for (const key of keys) {
    const operation = draft.get("operation", key);
    const terms = operation?.terms;
    if (!terms || operation.to !== caller.name) blocked.set(key, []);
    else if (weighsPaths) {
      const blockers = unlessOutOfSteps(() => blockersOf(draft, key, terms, steps), undefined);
      if (blockers) blocked.set(key, blockers);
    }
  }
  return blocked;
});
