// For a reviewer only. The rules see a move as a deletion and an addition, and judge both paths.
import { recordsOf } from "../git-process.ts";
import type { Repository } from "../repository.ts";
import { type FileChange, PLAIN_DIFF } from "./changes.ts";

/** Comparing contents is quadratic. Past this many files, git pairs only those with the same content or name. */
export const WITH_RENAMES = [...PLAIN_DIFF, "--find-renames", "-l400"];
const HEADER = /^:(\d{6}) (\d{6}) \w{40} \w{40} ([ADMTR])\d*$/;

export type ShownChange = Pick<FileChange, "path" | "oldMode" | "newMode"> & {
  status: FileChange["status"] | "R";
  oldPath?: string | undefined;
};

/** What `git diff-tree` is to compare. */
export interface Selection {
  args: string[];
  input?: string;
}

export const mayHoldRename = (changes: readonly FileChange[]) =>
  ["A", "D"].every((wanted) => changes.some(({ status }) => status === wanted));

/**
 * By commit, or under "" for two trees. Its size is not bounded here, so a `ChangeReader` reads the same selection first.
 */
export async function changesWithRenames(
  repository: Repository,
  { args, input }: Selection,
): Promise<Map<string, ShownChange[]>> {
  let changes: ShownChange[] = [];
  const found = new Map([["", changes]]);
  let open: ShownChange | undefined;
  const git = repository.start(["diff-tree", ...WITH_RENAMES, "--raw", "-z", "--no-abbrev", ...args, "--"]);
  for await (const records of recordsOf(git, "\0", input)) {
    for (const record of records) {
      if (open?.status === "R" && open.oldPath === undefined) open.oldPath = record;
      else if (open) {
        changes.push({ ...open, path: record });
        open = undefined;
      } else {
        const [, oldMode = "", newMode = "", status] = HEADER.exec(record) ?? [];
        if (status) open = { path: "", oldMode, newMode, status: status as ShownChange["status"] };
        else {
          changes = [];
          found.set(record, changes);
        }
      }
    }
  }
  return found;
}
