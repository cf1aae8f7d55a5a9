import { SECOND } from "../../../protocol/time.ts";
import { recordsOf } from "../git-process.ts";
import { type Repository, toLines } from "../repository.ts";
import { PLAIN_DIFF } from "./changes.ts";

/** Comparing files that an agent chose can take very long, and a push that takes this long is no routine one. */
const COUNTING_MS = 20 * SECOND;
/** A file that is moved is not deleted. Past the limit, git looks only for moves with no edit. */
const NUMSTAT = ["diff-tree", ...PLAIN_DIFF, "--find-renames", "-l200", "--numstat", "-z"];
const COUNTS = /^(\d+|-)\t(\d+|-)\t(.*)$/s;

export interface LineCounts {
  added: number;
  deleted: number;
  /** Paths that git compares as binary. */
  binary: Set<string>;
  /** Paths that are gone only because they were moved. */
  moved: Set<string>;
  /** False if the time ran out. */
  isWhole: boolean;
}

/** Sums what these commits change, none of which is a merge, and what differs within each pair of trees. */
export async function countLines(
  repository: Repository,
  commits: readonly string[],
  pairs: readonly (readonly [from: string, to: string])[],
): Promise<LineCounts> {
  const counts: LineCounts = { added: 0, deleted: 0, binary: new Set(), moved: new Set(), isWhole: true };
  const signal = AbortSignal.timeout(COUNTING_MS);
  async function add(selection: readonly string[], input?: string): Promise<void> {
    let isBinary = false;
    // A move has no path beside its counts: its two names follow, as records of their own.
    let next: "counts" | "old name" | "new name" = "counts";
    const git = repository.start([...NUMSTAT, ...selection, "--"], { signal });
    for await (const records of recordsOf(git, "\0", input)) {
      for (const record of records) {
        if (next === "old name") {
          counts.moved.add(record);
          next = "new name";
          continue;
        }
        let path = record;
        if (next === "counts") {
          const [, added, deleted, name] = COUNTS.exec(record) ?? [];
          if (name === undefined) throw new Error("git diff-tree printed what the broker cannot read");
          isBinary = added === "-";
          counts.added += Number(added) || 0;
          counts.deleted += Number(deleted) || 0;
          path = name;
        }
        next = path === "" ? "old name" : "counts";
        if (isBinary && path !== "") counts.binary.add(path);
      }
    }
  }
  try {
    if (commits.length > 0) await add(["--stdin", "--root", "--no-commit-id"], toLines(commits));
    for (const pair of pairs) await add(pair);
  } catch (error) {
    if (!signal.aborted) throw error;
    counts.isWhole = false;
  }
  return counts;
}
