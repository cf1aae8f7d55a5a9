import { type Claim, type Claims, stateOf } from "../ledger/claim-record.ts";
import { isWithinLimit } from "../ledger/holding.ts";
import { arenasOf, payForSearch } from "../ledger/path-index.ts";
import { anyMayOverlap } from "../protocol/glob.ts";
import type { Handoff } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { Steps, tooSlow, unlessOutOfSteps } from "../protocol/steps.ts";

export interface ClaimRules {
  now: number;
  /** How long a claim may stay open before its outcome counts as unknown. */
  claimLimitMs: number;
  exclusivePaths: boolean;
  /** Where the paths compete. By default, among the receiver's claims. */
  arenas?: string[] | undefined;
}

/** Check 3. It reads the ledger, so it runs inside the ledger's lock. */
export function checkDuplicates(handoff: Handoff, claims: Claims, rules: ClaimRules): Reason[] {
  const existing = claims.claim(handoff.idempotency_key);
  const waitsFor = (key: string) => {
    const claim = claims.claim(key);
    return claim?.state === "RESERVED" ? claim.depends_on : undefined;
  };
  return [
    ...(existing ? keyFaults(handoff, existing, rules) : []),
    ...cycleFaults(handoff, waitsFor),
    ...(rules.exclusivePaths ? conflicts(handoff, claims, rules.arenas, new Steps()) : []),
  ];
}

function keyFaults(handoff: Handoff, claim: Claim, { now, claimLimitMs }: ClaimRules): Reason[] {
  const holder = `handoff ${claim.handoff_id ?? "unknown"}`;
  switch (stateOf(claim)) {
    case "RELEASED":
      return [];
    case "COMPLETED": {
      const isSame = claim.handoff_id === handoff.id && claim.trace_id === handoff.trace_id;
      const done = reason("duplicate_idempotency_key", `${holder} has completed this key`);
      return [isSame ? done : { ...done, state: "conflicting" }];
    }
    default:
      return isWithinLimit(claim, now, claimLimitMs)
        ? [reason("idempotency_key_reserved", `${holder} holds this key and has not completed`)]
        : [reason("unknown_outcome", `${holder} claimed this key and did not complete in time`)];
  }
}

export function cycleFaults(handoff: Handoff, waitsFor: (key: string) => string[] | undefined): Reason[] {
  const reached = new Set(handoff.depends_on);
  for (const key of reached) {
    if (key === handoff.idempotency_key) return [reason("dependency_cycle", `${key} would wait for itself`)];
    for (const next of waitsFor(key) ?? []) reached.add(next);
  }
  return [];
}

/** Whether a live claim may own some of these paths. One that records none owns everything. */
export function collidesWith(ours: readonly string[], claim: Claim | undefined, steps: Steps): boolean {
  return !claim?.owned_paths || anyMayOverlap(ours, claim.owned_paths, steps);
}

export const overlapTooSlow = () => [tooSlow("comparing its paths with those of other work")];

export function conflicts(
  handoff: Handoff,
  claims: Claims,
  arenas: string[] | undefined,
  steps: Steps,
): Reason[] {
  const ours = handoff.scope.owned_paths;
  if (ours.length === 0) return [];
  const conflict = (holder: string) => reason("claim_conflict", `${holder} may own the same paths`);
  return unlessOutOfSteps(() => {
    const searched = arenasOf({ to: handoff.to, arenas });
    payForSearch(searched, ours, steps);
    const rivals = claims.rivals(searched, ours).filter((key) => key !== handoff.idempotency_key);
    const theirs = rivals.map((key) => {
      const paths = claims.claim(key)?.owned_paths;
      // Reading a claim takes time too.
      for (const path of paths ?? []) steps.spend(path.length);
      return paths;
    });
    // Held against all rivals at once, our patterns are prepared once. Only a collision needs its rival named.
    if (theirs.every(Array.isArray) && !anyMayOverlap(ours, theirs.flat(), steps)) return [];
    const named = () =>
      rivals
        .filter((key) => collidesWith(ours, claims.claim(key), steps))
        .map((key) => conflict(`the live claim on ${key}`));
    return unlessOutOfSteps(named, [conflict("a live claim")]);
  }, overlapTooSlow());
}
