// The worker's own commits.
import { appendFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Brief } from "../../api/views.ts";
import { git, gitFields, tryGit } from "../../client/git.ts";
import { commitAll, headOf, type StagedChange, stagedSince, workFault } from "../../client/work-tree.ts";
import { printable } from "../../protocol/printable.ts";
import { distinct } from "../../protocol/values.ts";
import { textIfAny } from "../../wall/paths.ts";

const LONGEST_SUBJECT = 72;
const VERBS = { add: "A", update: "MT", remove: "D" };

function folderOf(paths: readonly string[]): string {
  const [first = [], ...others] = paths.map((path) => path.split("/").slice(0, -1));
  const differs = first.findIndex((name, index) => others.some((other) => other[index] !== name));
  return first.slice(0, differs < 0 ? undefined : differs).join("/");
}

/** From the change itself, so it is true whatever the agent claims. The first wording that fits is taken. */
export function subjectFor(changes: readonly StagedChange[]): string {
  const groups = Object.entries(VERBS)
    .map(([verb, letters]) => ({
      verb,
      paths: changes.filter(({ status }) => letters.includes(status)).map(({ path }) => printable(path)),
    }))
    .filter(({ paths }) => paths.length > 0);
  const worded = (name: (paths: string[]) => string) =>
    groups.map(({ verb, paths }) => `${verb} ${name(paths)}`).join("; ");
  const count = ({ length }: string[]) => `${length} file${length === 1 ? "" : "s"}`;
  const placed = (paths: string[]) => [count(paths), folderOf(paths)].filter(Boolean).join(" in ");
  const wordings = [
    worded((paths) => paths.join(", ")),
    worded((paths) => paths.map((path) => path.split("/").at(-1)).join(", ")),
    worded(placed),
  ];
  const subject = wordings.find(({ length }) => length <= LONGEST_SUBJECT) ?? worded(count);
  return subject.replace(/^./, (letter) => letter.toUpperCase()) || "Merge, with no change to any file";
}

const messageFor = (changes: readonly StagedChange[], ...body: string[]) =>
  [subjectFor(changes), ...body].join("\n\n").replaceAll("\0", "");

/** The commits of HEAD that the broker has not got, oldest first, each followed by its parents. */
export async function unsentCommits(dir: string, brief: Brief): Promise<string[][]> {
  if (!(await headOf(dir))) return [];
  const input = brief.effects.flatMap(({ pins }) => (pins?.commit ? `${pins.commit}\n` : [])).join("");
  // A clone for a later attempt may lack what an earlier one staged.
  const sent = input
    ? ((await git(dir, ["cat-file", "--batch-check"], { input })).match(/^\w+(?= commit )/gm) ?? [])
    : [];
  const order = ["--topo-order", "--reverse", "--parents"];
  const listed = await git(dir, ["rev-list", ...order, "HEAD", "--not", "--remotes=origin", ...sent, "--"]);
  return listed.split("\n").flatMap((line) => (line ? [line.split(" ")] : []));
}

const ownCommitsFile = (dir: string) => join(dir, ".git", "waybill-commits");

/** A commit of the worker's that never went out may hold what a later run has removed, so it and all after it become one. */
async function foldUnsent(dir: string, brief: Brief): Promise<void> {
  const own = new Set(textIfAny(ownCommitsFile(dir))?.split("\n"));
  const folded = new Set<string>();
  const before: string[] = [];
  for (const [id = "", ...parents] of await unsentCommits(dir, brief)) {
    if (!own.has(id) && !parents.some((parent) => folded.has(parent))) continue;
    folded.add(id);
    before.push(...parents.filter((parent) => !folded.has(parent)));
  }
  if (folded.size < 2) return;
  const tips = before.length > 1 ? await git(dir, ["merge-base", "--independent", ...before]) : before.join();
  const parents = distinct(before).filter((id) => tips.includes(id));
  const changes = await stagedSince(dir, parents[0]);
  if (changes.length === 0 && parents.length === 1)
    return void (await git(dir, ["update-ref", "HEAD", ...parents]));

  const agents = [...folded].filter((id) => !own.has(id));
  const log = ["log", "--no-walk=unsorted", "--no-show-signature", "--format=%B", ...agents, "--"];
  const message = messageFor(changes, brief.purpose, ...(agents.length > 0 ? [await git(dir, log)] : []));
  const signs = (await tryGit(dir, ["config", "--type=bool", "commit.gpgsign"])).stdout.trim() === "true";
  const args = [
    "commit-tree",
    ...(signs ? ["-S"] : []),
    ...parents.flatMap((id) => ["-p", id]),
    "HEAD^{tree}",
  ];
  const commit = await git(dir, args, { input: `${message}\n` });
  appendFileSync(ownCommitsFile(dir), `${commit}\n`);
  await git(dir, ["update-ref", "HEAD", commit]);
}

/** Makes git look at every file again. The command has ended, so a lock on the index is one that it left. */
export async function wakeIndex(dir: string): Promise<void> {
  rmSync(join(dir, ".git", "index.lock"), { force: true });
  const entries = await gitFields(dir, ["ls-files", "-z", "-v"]);
  const unmark = async (flag: string, isMarked: (entry: string) => boolean) => {
    const input = entries
      .filter(isMarked)
      .map((entry) => `${entry.slice(2)}\0`)
      .join("");
    if (input) await gitFields(dir, ["update-index", flag, "-z", "--stdin"], { input });
  };
  const isThere = (entry: string) =>
    existsSync(Buffer.concat([Buffer.from(`${dir}/`), Buffer.from(entry.slice(2), "latin1")]));
  await unmark("--no-assume-unchanged", (entry) => /^[hs]/.test(entry));
  await unmark("--no-skip-worktree", (entry) => /^s/i.test(entry) && isThere(entry));
}

/** Commits what a run has left. The agent's own commits stay as they are, unless they follow an unsent one of the worker's. */
export async function commitWork(dir: string, brief: Brief): Promise<void> {
  if (["rebase-merge", "rebase-apply"].some((name) => existsSync(join(dir, ".git", name))))
    throw workFault("a rebase is under way; finish it with git rebase --continue, or abort it");
  await wakeIndex(dir);
  if (await commitAll(dir, (changes) => messageFor(changes, brief.purpose)))
    appendFileSync(ownCommitsFile(dir), `${await headOf(dir)}\n`);
  await foldUnsent(dir, brief);
}
