// A branch is nobody's own while its host protects it, or is to merge it by itself. Git cannot see either.
import type { Flag } from "../../api/review.ts";
import { EffectRefusal } from "../connector.ts";
import { refuse } from "./refusal.ts";

/** Undefined for a remote whose host has no API that the broker knows. */
export type HostOf = (
  remote: string,
) => Promise<Record<"isProtected" | "mergesByItself", (branch: string) => Promise<boolean>> | undefined>;

/** For a rewrite or a deletion. Throws if the host guards the branch, and leaves it to a person if the host does not say. */
export async function guardFlags(hostOf: HostOf, remote: string, branch: string): Promise<Flag[]> {
  let cause: string | false | undefined;
  try {
    const host = await hostOf(remote);
    const [isProtected, mergesByItself] = await Promise.all([
      host?.isProtected(branch),
      host?.mergesByItself(branch),
    ]);
    cause = isProtected ? "is protected" : mergesByItself && "is set to merge by itself";
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw error;
    const message = `may be on a branch that is protected, or set to merge by itself: the host did not say (${error.reason.code})`;
    return [{ name: "guard_unknown", message, needs_person: true }];
  }
  if (cause) throw refuse("not_own_branch", `${branch} ${cause}, so it is not rewritten or deleted`);
  return [];
}
