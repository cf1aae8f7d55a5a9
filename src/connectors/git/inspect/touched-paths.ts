// The rule for touched paths; docs/git.md gives the reason for each part.

import { EMPTY_TREE } from "../refs.ts";
import type { Repository } from "../repository.ts";
import type { ChangeReader, Commit, FileChange } from "./changes.ts";
import { type AutomaticMerge, mergeAutomatically } from "./merge.ts";

export interface PushEnds {
  commit: string;
  old: string | null;
  base: string | null;
}

/** What a merge's author did beyond merging. Its paths, and those that conflicted, are noted in `reader`. */
export async function changesOfMerge(
  repository: Repository,
  reader: ChangeReader,
  { id, parents }: Pick<Commit, "id" | "parents">,
): Promise<FileChange[][]> {
  const [ours, theirs] = parents;
  if (ours && theirs && parents.length === 2) {
    const { tree, conflicts } = await mergeAutomatically(repository, ours, theirs);
    for (const path of conflicts.keys()) reader.note(path);
    return [await reader.between(tree, id)];
  }
  const changes: FileChange[][] = [];
  for (const parent of parents) changes.push(await reader.between(parent, id));
  return changes;
}

/** Notes what the push changes in the branch's eventual merge into the base. */
export async function noteEventualChanges(
  repository: Repository,
  reader: ChangeReader,
  { commit, old, base }: PushEnds,
): Promise<void> {
  const [before, after] = await Promise.all([
    eventualMerge(repository, base, old ?? base ?? EMPTY_TREE),
    eventualMerge(repository, base, commit),
  ]);
  await reader.between(before.tree, after.tree);
  // Where there is no text to mark, a conflict leaves the base's version in the tree.
  for (const [path, versions] of after.conflicts) {
    if (before.conflicts.get(path) !== versions) reader.note(path);
  }
}

export async function eventualMerge(
  repository: Repository,
  base: string | null,
  tip: string,
): Promise<AutomaticMerge> {
  return base === null || base === tip
    ? { tree: tip, conflicts: new Map() }
    : mergeAutomatically(repository, base, tip);
}
