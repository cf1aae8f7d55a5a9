import type { Policy } from "../protocol/policy.ts";
import { assertRegistryVersion, type Caller, rule } from "./draft.ts";
import { blockersOf } from "./territory.ts";

/** One command weighs no more paths than a claim may, so that it holds the lock no longer. */
const MAX_PATHS_WEIGHED = 1000;

export interface Sifting {
  caller: Caller;
  policy: Policy;
  keys: string[];
}

/**
 * Some of the keys that the caller would try for in vain, each with the other keys that this rests on.
 * It reads no packet and changes nothing. What it leaves out still has to pass every check of a claim.
 */
export const sift = rule((draft, { caller, policy, keys }: Sifting): Map<string, string[]> => {
  assertRegistryVersion(draft, caller.registryVersion);
  // Paths that come from the receiver's defaults may no longer be those that the terms were stored with.
  const weighsPaths = policy.exclusivePaths && policy.defaults.owned_paths === undefined;
  const blocked = new Map<string, string[]>();
  let weighed = 0;
  for (const key of keys) {
    const operation = draft.get("operation", key);
    if (!operation?.terms || operation.to !== caller.name) blocked.set(key, []);
    else if (weighsPaths && weighed < MAX_PATHS_WEIGHED) {
      weighed += operation.terms.ownedPaths.length;
      const blockers = blockersOf(draft, key, operation.terms);
      if (blockers) blocked.set(key, blockers);
    }
  }
  return blocked;
});
