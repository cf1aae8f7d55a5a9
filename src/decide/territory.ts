import { conflicts, pathsOverlap } from "../checker/duplicates.ts";
import type { Claims } from "../ledger/claim.ts";
import type { Handoff } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import type { Draft } from "./draft.ts";
import { isVerified, type Terms } from "./operation.ts";

function ancestorsOf(draft: Draft, terms: Terms | undefined): string[] {
  const parent = terms?.parent;
  return parent === undefined ? [] : [parent, ...ancestorsOf(draft, draft.get("operation", parent)?.terms)];
}

/** Why exclusive paths keep this handoff from holding its paths now. */
export function territoryFaults(draft: Draft, handoff: Handoff, terms: Terms): Reason[] {
  // Work that was passed on lies within its parent's paths by design.
  const ancestors = ancestorsOf(draft, terms);
  const isKin = (key: string) =>
    ancestors.includes(key) ||
    ancestorsOf(draft, draft.get("operation", key)?.terms).includes(handoff.idempotency_key);
  const strangers: Claims = {
    claim: (key) => draft.claim(key),
    rivals: (arenas, patterns) => draft.rivals(arenas, patterns).filter((key) => !isKin(key)),
  };
  const held = conflicts(handoff, strangers, terms.arenas);
  return held.length > 0 ? held : deadlocks(draft, terms);
}

/** Holding paths that an unfinished dependency needs would leave each waiting for the other. */
function deadlocks(draft: Draft, terms: Terms): Reason[] {
  const awaited = new Set(terms.ownedPaths.length > 0 ? terms.dependsOn : []);
  for (const key of awaited) {
    if (draft.claim(key)?.state === "COMPLETED") continue;
    const dependency = draft.get("operation", key);
    if (!dependency?.terms)
      return [reason("dependency_unknown", `${key} has not been sent, so its paths are not known`)];
    if (isVerified(dependency)) continue;
    const { arenas, ownedPaths, dependsOn } = dependency.terms;
    if (arenas.some((arena) => terms.arenas.includes(arena)) && pathsOverlap(terms.ownedPaths, ownedPaths)) {
      return [reason("claim_conflict", `it depends on ${key}, which needs the same paths first`)];
    }
    for (const next of dependsOn) awaited.add(next);
  }
  return [];
}
