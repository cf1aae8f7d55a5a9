// When may a push drop commits, or delete its branch? These rules are pure; docs/git.md gives the reasons.
import type { Flag } from "../../api/review.ts";
import type { Ownership } from "../../decide/core/records.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { shortId } from "./refs.ts";

/** With more commits than this by others, a branch is more theirs than the agent's. */
export const MAX_OTHERS = 100;

/** What a push does to the commits that its branch has now. */
export type Replacing = "rewrite" | "delete";

/**
 * The commits on a branch that its agent did not push, or undefined if the branch is not that agent's own.
 * `arrived` came since the agent left it, and is undefined if the branch no longer carries on from there.
 */
export function othersOn(own: Ownership | undefined, arrived: readonly string[] | undefined) {
  const others = own && arrived && [...own.others, ...arrived];
  return others && others.length <= MAX_OTHERS ? others : undefined;
}

export interface Replacement {
  act: Replacing;
  branch: string;
  old: string;
  base: string | undefined;
  isDefault: boolean;
  isOwn: boolean;
  /** The signed plan has the param of the act's name. */
  isPlanned: boolean;
}

export function replacementFault(replacement: Replacement): Reason | undefined {
  const { act, branch, old, base, isDefault, isOwn, isPlanned } = replacement;
  // Pulling would bring the replaced commits back beside their copies.
  const undo = `go back with git reset --keep ${shortId(old)}, and ${base ? `merge ${base} or ` : ""}add commits`;
  const wayOn = act === "rewrite" ? `. To keep this version, push it to a new branch. Or ${undo}` : "";
  const doing = act === "rewrite" ? "rewritten" : "deleted";
  if (isDefault)
    return reason("not_own_branch", `${branch} is the default branch, and is never ${doing}${wayOn}`);
  if (!isOwn) {
    const cause = "the broker did not create it for this agent, or somebody else has taken it over";
    return reason("not_own_branch", `${branch} cannot be ${doing}: ${cause}${wayOn}`);
  }
  return isPlanned
    ? undefined
    : reason("rewrite_not_allowed", `the handoff or its grant does not let ${branch} be ${doing}${wayOn}`);
}

const commits = (count: number) => `${count} commit${count === 1 ? "" : "s"}`;

/** Only a person gives up a branch, or somebody else's work. */
export function replacementFlags(act: Replacing, dropped: readonly { isByOthers: boolean }[]): Flag[] {
  const ofOthers = dropped.filter(({ isByOthers }) => isByOthers).length;
  const loss = dropped.length > 0 ? `, and drops ${commits(dropped.length)}` : "";
  const flags: Flag[] = [
    act === "rewrite"
      ? { name: "rewrite", message: `rewrites the branch's history${loss}` }
      : { name: "deletion", message: `deletes the branch${loss}`, needs_person: true },
  ];
  if (ofOthers > 0) {
    const message = `drops ${commits(ofOthers)} that this agent did not push`;
    flags.push({ name: "drops_others_work", message, needs_person: true });
  }
  return flags;
}
