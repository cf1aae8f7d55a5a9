// What must a branch look like before a push to it is called done? This is pure; docs/git.md gives the reasons.
import type { Pins } from "../../api/views.ts";
import { ZERO_ID } from "./refs.ts";

/** Each is looked for at every reading. A rewrite with more is confirmed only by its exact tip. */
const MAX_OLDEST_DROPPED = 16;

export type Confirmation =
  /** The tip is this one. Null: there is no such branch. */
  | { tip: string | null }
  /** The first is at or under the tip, and none of the others is. */
  | { holds: string; without: string[] };

/**
 * What is kept with a push that creates or rewrites a branch. `oldestDropped` are the dropped commits with no
 * dropped parent: a branch that holds anything that was dropped holds one of them.
 */
export function memoOf(isNewContent: boolean, oldestDropped: readonly string[]): Pins {
  return {
    ...(oldestDropped.length > 0 && { without: oldestDropped.slice(0, MAX_OLDEST_DROPPED).join(" ") }),
    ...((!isNewContent || oldestDropped.length > MAX_OLDEST_DROPPED) && { exact: "true" }),
  };
}

/**
 * A commit that the upstream had all along proves nothing by being under the tip, so a push of one must be seen at
 * the tip itself. Once it `wasSeen` there, others may build on it.
 */
export function confirmationOf(
  { commit = "" }: Pins,
  { without, exact }: Pins,
  wasSeen = false,
): Confirmation {
  if (commit === ZERO_ID) return { tip: null };
  return exact && !wasSeen ? { tip: commit } : { holds: commit, without: without?.split(" ") ?? [] };
}
