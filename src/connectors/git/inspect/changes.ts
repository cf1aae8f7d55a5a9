// What commits and trees change, from git's raw diff format.
import { type GitCommand, GitError, type GitOptions, recordsOf } from "../git-process.ts";
import { isObjectId } from "../refs.ts";
import { refuse } from "../refusal.ts";
import type { GitLimits } from "../remote-types.ts";
import { type Repository, toLines } from "../repository.ts";

/** Without rename detection a move is a deletion and an addition, so both sides show. */
export const PLAIN_DIFF = [
  "-r",
  "--no-renames",
  "--no-ext-diff",
  "--no-textconv",
  "--ignore-submodules=none",
];
const RAW = [...PLAIN_DIFF, "--raw", "-z", "--no-abbrev"];
const RAW_HEADER = /^\n?:(\d{6}) (\d{6}) (\w{40}) (\w{40}) ([ADMT])$/;
const RAW_HEADER_CHARACTERS = 100;

export interface FileChange {
  path: string;
  status: "A" | "D" | "M" | "T";
  oldMode: string;
  newMode: string;
  oldId: string;
  newId: string;
}

export type CommitChange = FileChange & { commit: string };

export interface Commit {
  id: string;
  parents: string[];
  /** Empty for a merge. */
  changes: FileChange[];
}

/** Git gathers a whole diff before it prints any, and a few nested trees can stand for billions of paths. */
function boundedBy({ paths }: GitLimits): GitOptions {
  return { env: { GIT_ALLOC_LIMIT: String(Math.max(paths, 100_000) * 80) } };
}

export function logCommand(limits: GitLimits): GitCommand {
  const selection = ["--stdin", "--topo-order", `--max-count=${limits.commits + 1}`];
  return [["log", ...selection, "--format=%H %P", "--root", "--diff-merges=off", ...RAW], boundedBy(limits)];
}

/** Reads the changes of one push, and stops as soon as they pass a limit. */
export class ChangeReader {
  readonly paths = new Set<string>();
  /** The pairs that `between` has found to differ. */
  readonly differing: [from: string, to: string][] = [];
  readonly #repository: Repository;
  readonly #limits: GitLimits;
  #characters = 0;

  constructor(repository: Repository, limits: GitLimits) {
    this.#repository = repository;
    this.#limits = limits;
  }

  /** The commits that `revisions` select, children before parents. */
  async commits(revisions: readonly string[]): Promise<Commit[]> {
    const limit = this.#limits.commits;
    const commits: Commit[] = [];
    await this.#read(
      logCommand(this.#limits),
      toLines(revisions),
      (change) => commits.at(-1)?.changes.push(change),
      (id, parents) => commits.push({ id, parents, changes: [] }),
    );
    if (commits.length > limit)
      throw refuse("too_many_commits", `the push has over ${limit} new commits, which is the limit`);
    return commits;
  }

  async between(from: string, to: string): Promise<FileChange[]> {
    const changes: FileChange[] = [];
    await this.#read([["diff-tree", ...RAW, from, to, "--"], boundedBy(this.#limits)], "", (change) =>
      changes.push(change),
    );
    if (changes.length > 0) this.differing.push([from, to]);
    return changes;
  }

  note(path: string): void {
    this.paths.add(path);
    // Enormous names, or the same paths in commit after commit, fill memory as surely as many paths do.
    this.#characters += RAW_HEADER_CHARACTERS + path.length;
    const { paths } = this.#limits;
    if (this.paths.size > paths || this.#characters > Math.max(paths, 10_000) * 512)
      throw this.#tooManyPaths();
  }

  async #read(
    [args, options]: GitCommand,
    input: string,
    onChange: (change: FileChange) => void,
    onCommit?: (id: string, parents: string[]) => void,
  ): Promise<void> {
    let header: RegExpExecArray | null = null;
    try {
      for await (const records of recordsOf(this.#repository.start(args, options), "\0", input)) {
        for (const record of records) {
          if (header) {
            const [, oldMode = "", newMode = "", oldId = "", newId = "", status] = header;
            this.note(record);
            onChange({
              path: record,
              status: status as FileChange["status"],
              oldMode,
              newMode,
              oldId,
              newId,
            });
            header = null;
            continue;
          }
          header = RAW_HEADER.exec(record);
          if (header) continue;
          const [id = "", ...parents] = record.trim().split(" ");
          if (!onCommit || !isObjectId(id))
            throw new Error(`git ${args[0]} printed what the broker cannot read`);
          onCommit(id, parents);
        }
      }
    } catch (error) {
      throw error instanceof GitError && /over limit/.test(error.stderr) ? this.#tooManyPaths() : error;
    }
  }

  #tooManyPaths() {
    return refuse(
      "too_many_paths",
      `the push changes more than the limit of ${this.#limits.paths} paths allows`,
    );
  }
}
