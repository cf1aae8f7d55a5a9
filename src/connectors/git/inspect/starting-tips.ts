import { HEADS, nameClashIn, type Refs, shortId, tipOf, ZERO_ID } from "../refs.ts";
import { refuse } from "../refusal.ts";
import type { PushInspection, PushTarget } from "../remote-types.ts";

/** The tips of the branch and of its base that a push is judged against. */
export type StartingTips = Pick<PushInspection, "old" | "base" | "isDefault">;

export function baseBranchOf(refs: Refs, { branch, base, commit }: PushTarget): string | null {
  return base ?? (tipOf(refs, branch) === null || commit === ZERO_ID ? refs.defaultBranch : null);
}

/** Throws the refusals that the upstream's tips alone decide. */
export function startingTipsOf(refs: Refs, target: PushTarget): StartingTips {
  const { branch, commit, expectedOld } = target;
  const old = tipOf(refs, branch);
  if (old === commit) throw refuse("no_change", `${branch} is already at ${shortId(commit)}`);
  if (expectedOld !== undefined && expectedOld !== old) throw branchMoved(branch, expectedOld, old);
  if (commit === ZERO_ID && old === null) throw refuse("no_change", `the upstream has no branch ${branch}`);
  const clash = old === null && nameClashIn(refs, HEADS, branch);
  if (clash) throw clash;
  const isDefault = (refs.defaultBranch ?? branch) === branch;
  const baseBranch = baseBranchOf(refs, target);
  const baseTip = tipOf(refs, baseBranch);
  if (baseBranch !== null && baseTip !== null)
    return { old, isDefault, base: { branch: baseBranch, commit: baseTip } };
  // The first branch of an empty upstream has nothing to start from, whatever the plan calls its base.
  if (baseBranch === null || refs.ids.size === 0) return { old, isDefault, base: null };
  throw refuse("base_missing", `the upstream has no branch ${baseBranch} to serve as the base`);
}

export function branchMoved(branch: string, from: string | null, to: string | null) {
  const place = (id: string | null) => (id === null ? "absent" : `at ${shortId(id)}`);
  return refuse("non_fast_forward", `${branch} has moved: it was ${place(from)}, and is now ${place(to)}`);
}
