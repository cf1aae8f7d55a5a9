// A branch is nobody's own while its host protects it, or is to merge it by itself. Git cannot see either.
import type { Flag } from "../../api/review.ts";
import { ReadAhead } from "../../node/read-ahead.ts";
import type { Params } from "../../protocol/packet.ts";
import { EffectRefusal } from "../connector.ts";
import { refuse } from "./refusal.ts";

/** Undefined for a remote whose host has no API that the broker knows. */
export type HostOf = (
  remote: string,
) => Promise<Record<"isProtected" | "mergesByItself", (branch: string) => Promise<boolean>> | undefined>;

/** What the host says of a branch, or that it does not say. Undefined for one that is free. */
export type Guard = { cause: string } | { unknown: string } | undefined;

export async function guardOn(hostOf: HostOf, remote: string, branch: string): Promise<Guard> {
  try {
    const host = await hostOf(remote);
    const [isProtected, mergesByItself] = await Promise.all([
      host?.isProtected(branch),
      host?.mergesByItself(branch),
    ]);
    const cause = isProtected ? "is protected" : mergesByItself && "is set to merge by itself";
    return cause ? { cause } : undefined;
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw error;
    return { unknown: error.reason.code };
  }
}

export type Guards = ReturnType<typeof guardsAt>;

/** The same, with the question put ahead of need. */
export function guardsAt(hostOf: HostOf) {
  const ahead = new ReadAhead<Guard>();
  const question = ({ remote, branch }: Params) =>
    [JSON.stringify([remote, branch]), () => guardOn(hostOf, String(remote), String(branch))] as const;
  return {
    begin: (target: Params, keepsFresh = false) => ahead.begin(...question(target), keepsFresh),
    take: (target: Params) => ahead.take(...question(target)),
  };
}

/** A rewrite or a deletion is refused if the host guards the branch, and left to a person if the host does not say. */
export function guardFlags(guard: Guard, branch: string, isReplacing: boolean): Flag[] {
  if (!guard) return [];
  if ("unknown" in guard) {
    const message = `may be on a branch that is protected, or set to merge by itself: the host did not say (${guard.unknown})`;
    return [{ name: "guard_unknown", message, ...(isReplacing && { needs_person: true }) }];
  }
  if (!isReplacing) return [{ name: "guarded_branch", message: `is on a branch that ${guard.cause}` }];
  const { cause } = guard;
  throw refuse("not_own_branch", `${branch} ${cause}, so it is not rewritten or deleted`);
}
