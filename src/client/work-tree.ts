// What a work tree holds, read so that no setting, file name or nested repository hides any of it.
import { WaybillError } from "../protocol/errors.ts";
import { git, gitFields, tryGit } from "./git.ts";

const LINK_MODE = "160000";

/** A name from `gitFields` as text. */
export const shownName = (name: string) => Buffer.from(name, "latin1").toString();

export const workFault = (message: string) => new WaybillError("git_failed", message);

export async function isDirty(dir: string): Promise<boolean> {
  return (
    (await git(dir, ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"])) !== ""
  );
}

/** Undefined on a branch that has no commit yet. */
export async function headOf(dir: string): Promise<string | undefined> {
  const { isOk, stdout, stderr, code } = await tryGit(dir, ["rev-parse", "--quiet", "--verify", "HEAD"]);
  if (isOk) return stdout.trim();
  if (code === 1 && stderr === "") return undefined;
  throw workFault(`git cannot read HEAD: ${stderr.trim()}`);
}

/** False outside a checkout, and in one that has never heard of a remote's branches. */
export async function hasUnpushedCommits(dir: string): Promise<boolean> {
  const finds = async (...args: string[]) => (await tryGit(dir, ["rev-list", "-1", ...args])).stdout !== "";
  return (await finds("HEAD", "--not", "--remotes")) && finds("--remotes");
}

async function submodulesOf(dir: string): Promise<string[]> {
  const args = ["config", "--file", ".gitmodules", "-z", "--get-regexp", String.raw`^submodule\..*\.path$`];
  const { stdout } = await tryGit(dir, args, { encoding: "latin1" });
  return stdout.split("\0").map((setting) => setting.slice(setting.indexOf("\n") + 1));
}

/** The links to other repositories in the index, but for those that this work started from. */
async function newLinksIn(dir: string, env: NodeJS.ProcessEnv) {
  const entries = await gitFields(dir, ["ls-files", "-z", "--stage"], { env });
  let links = entries
    .filter((entry) => entry.startsWith(LINK_MODE))
    .map((entry) => ({ commit: entry.split(" ")[1] ?? "", path: entry.slice(entry.indexOf("\t") + 1) }));
  if (links.length === 0 || !(await headOf(dir))) return links;
  const unsent = await git(dir, ["rev-list", "--boundary", "HEAD", "--not", "--remotes"]);
  for (const base of unsent === "" ? ["HEAD"] : (unsent.match(/(?<=^-)\w+/gm) ?? [])) {
    const args = ["diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=none", base];
    const changed = new Set(await gitFields(dir, args, { env }));
    links = links.filter(({ path }) => changed.has(path));
  }
  return links;
}

/** Git adds a nested repository as a link, unless the index has a file beneath it. The next `add` drops that file. */
async function openNested(dir: string, env: NodeJS.ProcessEnv, submodules: string[]): Promise<void> {
  const opened = new Set(submodules.map((path) => `${path}/`));
  for (;;) {
    const others = await gitFields(dir, ["ls-files", "-z", "--others", "--exclude-standard"], { env });
    const nested = others.filter((path) => path.endsWith("/") && !opened.has(path));
    if (nested.length === 0) return;
    const worktrees = (await git(dir, ["worktree", "list", "--porcelain"])).split("\n");
    const own = nested
      .map(shownName)
      .find((path) => worktrees.includes(`worktree ${dir}/${path.slice(0, -1)}`));
    if (own) throw workFault(`${own} is a worktree; merge its work into this folder, and remove it`);
    const blob = await git(dir, ["hash-object", "--stdin"], { input: "" });
    const input = nested.map((path) => `100644 ${blob}\t${path}.waybill-placeholder\0`).join("");
    await gitFields(dir, ["update-index", "-z", "--index-info"], { env, input });
    for (const path of nested) opened.add(path);
  }
}

/** As `git add --all`, but a nested repository that is no submodule goes in as its files. */
export async function stageAll(dir: string, env: NodeJS.ProcessEnv = {}): Promise<void> {
  const submodules = await submodulesOf(dir);
  const dropLinks = async () => {
    const dead = (await newLinksIn(dir, env)).filter(({ path }) => !submodules.includes(path));
    const input = dead.map(({ path }) => `${path}\0`).join("");
    if (input) await gitFields(dir, ["update-index", "-z", "--force-remove", "--stdin"], { env, input });
    return dead.length > 0;
  };
  const add = async () => {
    await openNested(dir, env, submodules);
    await git(dir, ["add", "--all"], { env });
  };
  await dropLinks();
  await add();
  if (await dropLinks()) await add();
}

/** Only a submodule's commit id is pushed, so what exists nowhere but in its folder would be lost. */
async function assertSubmodulesWhole(dir: string): Promise<void> {
  const submodules = (await submodulesOf(dir)).filter(Boolean);
  if (submodules.length === 0) return;
  const args = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=normal",
    "--ignore-submodules=none",
  ];
  const changed = (await gitFields(dir, args)).find(
    (line) => line[1] === "M" && submodules.includes(line.slice(3)),
  );
  if (changed)
    throw workFault(
      `changes inside the submodule ${shownName(changed.slice(3))} cannot be pushed from here; undo them`,
    );
  for (const { path, commit } of await newLinksIn(dir, {})) {
    const inside = [
      "--git-dir",
      `${shownName(path)}/.git`,
      "for-each-ref",
      "--count=1",
      "--contains",
      commit,
    ];
    const { isOk, stdout } = await tryGit(dir, [...inside, "refs/remotes"]);
    // One that is not checked out was pointed at a commit from elsewhere, and the review shows which.
    if (isOk && stdout === "")
      throw workFault(
        `the submodule ${shownName(path)} is at a commit that its remote lacks, so it would land as a dead link`,
      );
  }
}

/** Adding a file tells git that its conflict is resolved, whatever it holds. */
async function assertResolved(dir: string): Promise<void> {
  const unmerged = await gitFields(dir, ["diff-files", "--name-only", "--diff-filter=U", "-z"]);
  if (unmerged.length === 0) return;
  const args = ["grep", "--no-color", "-l", "-z", "-G", "-e", "^<<<<<<< "];
  const found = (await tryGit(dir, args, { encoding: "latin1" })).stdout.split("\0");
  const marked = [...new Set(unmerged)].filter((path) => found.includes(path));
  if (marked.length > 0)
    throw workFault(`resolve the conflicts in ${marked.map(shownName).join(", ")} first`);
}

export interface StagedChange {
  /** Git's letter: A, D, M or T. */
  status: string;
  path: string;
}

/** How the index differs from a commit, or from nothing. */
export async function stagedSince(dir: string, commit: string | undefined): Promise<StagedChange[]> {
  const base = commit ?? (await git(dir, ["hash-object", "-t", "tree", "--stdin"], { input: "" }));
  const args = ["diff-index", "--cached", "-z", "--name-status", "--ignore-submodules=none", base];
  const fields = await gitFields(dir, args);
  return fields.flatMap((path, index) =>
    index % 2 === 1 ? [{ status: fields[index - 1] ?? "", path: shownName(path) }] : [],
  );
}

async function commitStaged(dir: string, message: string): Promise<void> {
  try {
    await git(dir, ["commit", "--quiet", "--cleanup=whitespace", "--file", "-"], { input: message });
  } catch (error) {
    const signs = (await tryGit(dir, ["config", "--type=bool", "commit.gpgsign"])).stdout.trim() === "true";
    if (!signs || !(error instanceof WaybillError)) throw error;
    throw new WaybillError(error.code, `${error.message}. commit.gpgsign is on, so git waits for its signer`);
  }
}

/** Commits all that the work tree holds, and ends a merge. Gives whether there was anything to commit. */
export async function commitAll(
  dir: string,
  messageFor: (changes: StagedChange[]) => string,
): Promise<boolean> {
  await assertResolved(dir);
  await stageAll(dir);
  await assertSubmodulesWhole(dir);
  const changes = await stagedSince(dir, await headOf(dir));
  const isMerging = async () => (await tryGit(dir, ["rev-parse", "--quiet", "--verify", "MERGE_HEAD"])).isOk;
  if (changes.length === 0 && !(await isMerging())) return false;
  await commitStaged(dir, messageFor(changes));
  return true;
}
