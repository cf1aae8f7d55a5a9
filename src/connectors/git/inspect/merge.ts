import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { recordsOf } from "../git-process.ts";
import { isObjectId } from "../refs.ts";
import { layOutRepository, NOT_DURABLE, type Repository } from "../repository.ts";

/** Git sets a file aside under such a name when a folder or another kind of file takes its place. */
const SET_ASIDE = /~(ours|theirs)(_\d+)?$/;

export interface AutomaticMerge {
  /** With conflict markers, if it conflicts. */
  tree: string;
  /** For each path that conflicts, the versions that meet there. */
  conflicts: Map<string, string>;
}

/** Git's own merge of two commits: what `--diff-merges=remerge` compares with, and the conflicts that it omits. */
export async function mergeAutomatically(
  repository: Repository,
  ours: string,
  theirs: string,
): Promise<AutomaticMerge> {
  // Conflict markers quote the arguments. With fixed names, the same conflict is the same file in every merge.
  const names = mkdtempSync(join(repository.path, "merge-"));
  layOutRepository(names, NOT_DURABLE);
  writeFileSync(join(names, "refs/ours"), `${ours}\n`);
  writeFileSync(join(names, "refs/theirs"), `${theirs}\n`);
  const git = repository.start(
    ["merge-tree", "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories", "ours", "theirs"],
    { answers: [1], env: { GIT_DIR: names, GIT_OBJECT_DIRECTORY: join(repository.path, "objects") } },
  );
  let tree: string | undefined;
  const conflicts = new Map<string, string>();
  for await (const records of recordsOf(git, "\0")) {
    tree ??= records.shift();
    for (const record of records) {
      const tab = record.indexOf("\t");
      const path = record.slice(tab + 1).replace(SET_ASIDE, "");
      conflicts.set(path, (conflicts.get(path) ?? "") + record.slice(0, tab + 1));
    }
  }
  // Exit code 1 is a conflict, but also some failures.
  if (!tree || !isObjectId(tree)) throw new Error(`git merge-tree failed: ${(await git.exit).stderr}`);
  return { tree, conflicts };
}
