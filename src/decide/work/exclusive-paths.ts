import { collidesWith, conflicts, overlapTooSlow } from "../../checker/duplicates.ts";
import type { Claims } from "../../ledger/claim-record.ts";
import { payForSearch } from "../../ledger/path-index.ts";
import { anyMayOverlap } from "../../protocol/glob.ts";
import type { Handoff } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { Steps, unlessOutOfSteps } from "../../protocol/steps.ts";
import type { Draft } from "../core/draft.ts";
import { ancestorsOf } from "../core/holds.ts";
import { isVerified, type Terms } from "../core/operation.ts";

/** Work that was passed on lies within its parent's paths by design. */
function kinshipWith(draft: Draft, key: string, terms: Terms): (other: string) => boolean {
  const isAbove = (above: string, below: Terms | undefined) =>
    ancestorsOf(draft, { terms: below }).some((each) => each.key === above);
  return (other) => isAbove(other, terms) || isAbove(key, draft.get("operation", other)?.terms);
}

/** Why exclusive paths keep this handoff from holding its paths now. */
export function exclusivePathFaults(draft: Draft, handoff: Handoff, terms: Terms): Reason[] {
  const isKin = kinshipWith(draft, handoff.idempotency_key, terms);
  const strangers: Claims = {
    claim: (key) => draft.claim(key),
    rivals: (arenas, patterns) => draft.rivals(arenas, patterns).filter((key) => !isKin(key)),
  };
  const steps = new Steps();
  const held = conflicts(handoff, strangers, terms.arenas, steps);
  if (held.length > 0) return held;
  return unlessOutOfSteps(() => {
    const deadlock = deadlockOf(draft, terms, steps);
    return deadlock ? [deadlock.fault] : [];
  }, overlapTooSlow());
}

/** If exclusive paths keep this work back, keys of which one must change before it can be free. */
export function blockersOf(draft: Draft, key: string, terms: Terms, steps: Steps): string[] | undefined {
  const { arenas, ownedPaths } = terms;
  if (ownedPaths.length === 0) return undefined;
  const isKin = kinshipWith(draft, key, terms);
  payForSearch(arenas, ownedPaths, steps);
  const holder = draft
    .rivals(arenas, ownedPaths)
    .find((rival) => rival !== key && collidesWith(ownedPaths, draft.claim(rival), steps) && !isKin(rival));
  return holder === undefined ? deadlockOf(draft, terms, steps)?.awaited : [holder];
}

/** Holding paths that an unfinished dependency needs would leave each waiting for the other. */
function deadlockOf(
  draft: Draft,
  terms: Terms,
  steps: Steps,
): { fault: Reason; awaited: string[] } | undefined {
  const awaited = new Set(terms.ownedPaths.length > 0 ? terms.dependsOn : []);
  const found = (fault: Reason) => ({ fault, awaited: [...awaited] });
  for (const key of awaited) {
    if (draft.claim(key)?.state === "COMPLETED") continue;
    const dependency = draft.get("operation", key);
    if (dependency && (isVerified(dependency) || !dependency.terms)) continue;
    if (!dependency?.terms)
      return found(reason("dependency_unknown", `${key} has not been sent, so its paths are not known`));
    const { arenas, ownedPaths, dependsOn } = dependency.terms;
    if (
      arenas.some((arena) => terms.arenas.includes(arena)) &&
      anyMayOverlap(terms.ownedPaths, ownedPaths, steps)
    ) {
      return found(reason("claim_conflict", `it depends on ${key}, which needs the same paths first`));
    }
    for (const next of dependsOn) awaited.add(next);
  }
  return undefined;
}
