// Work that could only end in a refusal is refused when it is sent.
import { anyMayOverlap } from "../../protocol/glob.ts";
import { guardedMatcher } from "../../protocol/glob-guarded.ts";
import type { Policy } from "../../protocol/policy.ts";
import { listed, type Reason, reason } from "../../protocol/reasons.ts";
import { mapInSlices, type Sliced, unlessOutOfSteps } from "../../protocol/steps.ts";
import { distinct } from "../../protocol/values.ts";

/** Two paths that a glob matches, and that have nothing in common but what it spells out. */
const samplesOf = (glob: string) => [
  glob.replaceAll("**/", "").replace(/\*+|\?/g, "0"),
  glob.replaceAll("**", "~~/~~").replaceAll("*", "~~").replaceAll("?", "~"),
];

/** Owned paths of which policy leaves nothing. One that it only narrows, as it does `**`, is fine. */
export function* barredPathFaults(owned: readonly string[], policies: readonly Policy[]): Sliced<Reason[]> {
  const forbidden = distinct(policies.flatMap(({ forbiddenPaths }) => forbiddenPaths));
  const ceilings = policies.flatMap(({ allowedPaths }) => allowedPaths);
  const codes = yield* mapInSlices(owned, (steps) => {
    const isForbidden = guardedMatcher(forbidden, steps);
    const judge = (glob: string) => {
      if (samplesOf(glob).every(isForbidden)) return "path_forbidden";
      const isOutside = ceilings.some((allowed) => !anyMayOverlap([glob], allowed, steps));
      return isOutside ? "path_outside_receiver_policy" : undefined;
    };
    // Each push is judged anyway, so a pattern that is too slow to judge now is let through.
    return (glob) => unlessOutOfSteps(() => judge(glob), undefined);
  });
  const wordings = [
    ["path_forbidden", "policy forbids"],
    ["path_outside_receiver_policy", "the receiver may not change"],
  ] as const;
  return wordings.flatMap(([code, words]) => {
    const found = owned.filter((_, index) => codes[index] === code);
    return found.length > 0
      ? [reason(code, `${words} ${listed(found)}, so the handoff cannot own that`)]
      : [];
  });
}
