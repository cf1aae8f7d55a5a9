// Which paths may an effect touch? Agents choose both the paths and some of the globs, so the matching is done in slices.
import type { SignedGrant } from "../../api/effects.ts";
import type { Flag } from "../../api/review.ts";
import { quorumsOf } from "../../checker/quorum.ts";
import { anyGlobMatcher } from "../../protocol/glob.ts";
import { guardedMatcher } from "../../protocol/glob-guarded.ts";
import type { PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { listed, type Reason, type ReasonCode, reason, withPaths } from "../../protocol/reasons.ts";
import { mapInSlices, type Sliced } from "../../protocol/steps.ts";
import { distinct } from "../../protocol/values.ts";

/** Judges touched paths against the handoff's scope, and the policy of everybody whose hands it went through. */
export function* pathFaults(
  paths: readonly string[],
  ownedPaths: readonly string[],
  policies: readonly Policy[],
): Sliced<Reason[]> {
  const codes = yield* mapInSlices(paths, (steps) => {
    const isForbidden = guardedMatcher(
      distinct(policies.flatMap(({ forbiddenPaths }) => forbiddenPaths)),
      steps,
    );
    const ceilings = policies
      .flatMap(({ allowedPaths }) => allowedPaths)
      .map((each) => anyGlobMatcher(each, steps));
    const isOwned = anyGlobMatcher(ownedPaths, steps);
    return (path): ReasonCode | undefined => {
      if (isForbidden(path)) return "path_forbidden";
      if (!ceilings.every((allows) => allows(path))) return "path_outside_receiver_policy";
      return isOwned(path) ? undefined : "path_outside_scope";
    };
  });
  const wordings: [ReasonCode, string][] = [
    ["path_forbidden", "policy forbids"],
    ["path_outside_receiver_policy", "the receiver may not change"],
    ["path_outside_scope", `the handoff owns only ${listed(ownedPaths) || "nothing"}, not`],
  ];
  return wordings.flatMap(([code, words]) => {
    const found = paths.filter((_, index) => codes[index] === code);
    return found.length > 0 ? [withPaths(reason(code, `${words} ${listed(found)}`), found)] : [];
  });
}

/** The flag for what any of these policies keeps for a person's eyes, whether the effect touches it or only brings it along. */
export function* reviewPathFlags(
  touched: readonly string[],
  plain: readonly string[],
  policies: readonly Policy[],
): Sliced<Flag[]> {
  const patterns = distinct(policies.flatMap(({ reviewPaths }) => reviewPaths));
  const paths = distinct([...touched, ...plain]);
  const isKept = yield* mapInSlices(paths, (steps) => guardedMatcher(patterns, steps));
  const verb = isKept.indexOf(true) < touched.length ? "touches" : "brings in, from its base, changes to";
  const message = `${verb} what policy keeps for review: ${listed(paths.filter((_, index) => isKept[index]))}`;
  return isKept.includes(true) ? [{ name: "review_paths", message, needs_person: true }] : [];
}

/** The distinct approvers that these policies demand for an action that touches these paths, or 0. */
export function* quorumFor(
  spellings: readonly PlannedAction[],
  paths: readonly string[],
  policies: readonly Policy[],
): Sliced<number> {
  const largestFirst = policies
    .flatMap((policy) => distinct(spellings.flatMap((action) => quorumsOf(action, policy))))
    .sort((a, b) => b.approvers - a.approvers);
  for (const { approvers, paths: guarded } of largestFirst) {
    if (!guarded || (yield* mapInSlices(paths, (steps) => guardedMatcher(guarded, steps))).includes(true))
      return approvers;
  }
  return 0;
}

/** The grants that cover every one of these paths. */
export function* grantsCovering(
  grants: readonly SignedGrant[],
  paths: readonly string[],
): Sliced<SignedGrant[]> {
  if (grants.length === 0) return [];
  let left: { grant: SignedGrant; covers: (path: string) => boolean }[] = [];
  yield* mapInSlices(paths, (steps) => {
    left = grants.map((grant) => ({ grant, covers: anyGlobMatcher(grant.paths, steps) }));
    return (path) => {
      left = left.filter(({ covers }) => covers(path));
    };
  });
  return left.map(({ grant }) => grant);
}
