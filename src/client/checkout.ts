import { accessSync, constants, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { pushOf, tagsOf } from "../api/brief.ts";
import { submodulesIn } from "../api/submodules.ts";
import type { Brief } from "../api/views.ts";
import { causeOf } from "../node/files.ts";
import { WaybillError } from "../protocol/errors.ts";
import { isText } from "../protocol/values.ts";
import {
  type GitFolders,
  gitFoldersOf,
  gitUrl,
  keyIn,
  link,
  linksIn,
  mustBypassProxy,
  unlink,
} from "./broker-link.ts";
import type { Client } from "./client.ts";
import { copyClonePack } from "./clone-pack.ts";
import { saveFiles } from "./files.ts";
import { git } from "./git.ts";
import { GitConfig } from "./git-config.ts";
import { initRepository, isSha1 } from "./init-repository.ts";
import { waitForMirror } from "./mirror-wait.ts";
import { linkSubmodules } from "./submodules.ts";
import { endedWork, tidyCheckout } from "./tidy.ts";

export interface Checkout {
  dir: string;
  remote: string;
  branch: string;
  /** Holds the task and its attachments, out of git's sight. */
  files: string;
}

export { gitUrl, mustBypassProxy };

const MOST_GAPS = 100;

/** It is there from the start of a clone until its files are all checked out. */
const unfinishedMarkIn = (dir: string) => join(dir, ".git", "waybill-unfinished");

const answerOf = (dir: string, ...args: string[]) => git(dir, args).catch(() => undefined);

function assertCanHoldClone(dir: string): void {
  let nearest = resolve(dir);
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    // The slash makes a file fail as "not a directory".
    accessSync(`${nearest}/`, constants.W_OK | constants.X_OK);
  } catch (cause) {
    throw new WaybillError(
      "bad_option",
      `cannot clone into ${dir}: ${causeOf(cause)}; choose another folder`,
    );
  }
}

/** Asked before claiming, so that a wrong folder costs no claim. Gives the top of the work tree. */
export async function checkFolder(dir: string, isNew: boolean): Promise<string> {
  if (!isNew) {
    const [format, ...top] =
      (await answerOf(dir, "rev-parse", "--show-object-format", "--show-toplevel"))?.split("\n") ?? [];
    if (format === "sha1") return top.join("\n");
    if (format)
      throw new WaybillError(
        "bad_option",
        `${dir} names its objects by SHA-256, and the broker by SHA-1; use --clone DIR`,
      );
    throw new WaybillError("bad_option", `${dir} is not in a git checkout; use --clone DIR for a new one`);
  }
  assertCanHoldClone(dir);
  // A clone that an earlier try began and did not finish has no commit checked out, and nothing to lose.
  const entries = existsSync(dir) ? readdirSync(dir) : [];
  const isUnfinished =
    (entries.join() === ".git" || existsSync(unfinishedMarkIn(dir))) &&
    (await answerOf(dir, "rev-parse", "--verify", "HEAD")) === undefined;
  if (entries.length === 0 || isUnfinished) return resolve(dir);
  throw new WaybillError("bad_option", `${dir} is not empty; choose another folder, or use --here inside it`);
}

/**
 * Puts a folder on the handoff's branch, with the broker as the remote that `git push` goes to.
 * With `resume`, a folder that has had that branch stays as it was left: on another, or in a merge.
 */
export async function checkOut(
  client: Client,
  brief: Brief,
  token: string,
  dir: string,
  isNew: boolean,
  { resume = false, onProgress }: { resume?: boolean; onProgress?: (line: string) => void } = {},
): Promise<Checkout | undefined> {
  const params = (pushOf(brief) ?? tagsOf(brief)[0])?.params;
  if (!params) return undefined;
  const url = gitUrl(client.url, brief.key, String(params.remote));
  const wasCutShort = isNew && existsSync(unfinishedMarkIn(dir));
  await (isNew ? beginClone(dir) : tidyCheckout(client, dir, { isForNewWork: true }));
  const [config, folders] = await Promise.all([GitConfig.open(dir), gitFoldersOf(dir)]);
  const slot = isNew
    ? { remote: "origin", files: "waybill" }
    : await slotFor(client, config, folders, brief.key);
  const { remote } = slot;
  if (isNew) equipClone(config, client.identity.name);
  await pointAtBroker(config, remote, url, token);
  await config.save(join(folders.common, "config"));

  // All that needs the broker comes first: a clone can be tried again only until it has a commit checked out.
  await waitForMirror(url, token, onProgress);
  if (isNew) await copyClonePack(dir, config, url, token);
  // As with git clone, a new clone gets the tags that no branch reaches too.
  await git(dir, [
    "fetch",
    "--quiet",
    "--prune",
    "--no-auto-gc",
    ...(isNew ? ["--tags", "--force"] : []),
    remote,
  ]);
  const files = join(folders.own, slot.files);
  await saveFiles(client, brief.key, brief.files, files, { replace: true });
  // Work that only tags has no branch: a new clone is on the default one, and a checkout stays where it is.
  if (!isText(params.branch) && !isNew)
    return { dir, remote, branch: (await git(dir, ["branch", "--show-current"])) || "HEAD", files };
  const branch = isText(params.branch) ? params.branch : ((await defaultBranchOf(dir, remote)) ?? "main");
  await config.set(["branch", branch], { remote, pushRemote: remote, merge: `refs/heads/${branch}` });
  const start = await startOf(dir, remote, branch, isText(params.base) ? params.base : undefined);
  if (start) await overruleLfsConfig(config, dir, start, url);
  if (submodulesIn(params).length > 0) await linkSubmodules(config, folders, url, token);
  await config.save(join(folders.common, "config"));
  await switchTo(dir, branch, start, { resume, wasCutShort });
  if (isNew) rmSync(unfinishedMarkIn(dir), { force: true });
  // A worker's agent may be behind a wall, where git cannot connect a submodule. If this fails, the rest is usable.
  if (isNew && resume && submodulesIn(params).length > 0)
    await answerOf(dir, "submodule", "update", "--checkout");
  return { dir, remote, branch, files };
}

async function beginClone(dir: string): Promise<void> {
  mkdirSync(dir, { recursive: true });
  // An earlier try may have left one that could never fetch. With no ref, it holds nothing.
  const isUseless =
    existsSync(join(dir, ".git/HEAD")) &&
    !(await isSha1(dir)) &&
    (await git(dir, ["for-each-ref", "--count=1"])) === "";
  if (isUseless) rmSync(join(dir, ".git"), { recursive: true });
  await initRepository(dir);
  writeFileSync(unfinishedMarkIn(dir), "");
}

function equipClone(config: GitConfig, name: string): void {
  config.add(["credential"], ["helper", ""]);
  if (!config.get(["user"], "email"))
    config.add(["user"], ["name", name], ["email", `${name}@waybill.invalid`]);
}

/** A remote that leads to a broker, and the folder for its handoff's files. */
interface Slot {
  remote: string;
  files: string;
}

/** Linked worktrees share their remotes, so each has names of its own. Git's name for a worktree is fit for a ref. */
function* remoteNames({ own, common }: GitFolders, count: number): Generator<string> {
  const stem = own === common ? "waybill-broker" : `waybill-${basename(own)}`;
  if (own === common) yield* ["origin", "waybill"];
  for (let number = 1; number <= count; number++) yield number === 1 ? stem : `${stem}-${number}`;
}

/**
 * A checkout keeps its own remotes, and those of other handoffs that are still held. A handoff gets the one that
 * it had before, or else one whose work has ended, or else a new one.
 */
async function slotFor(client: Client, config: GitConfig, folders: GitFolders, key: string): Promise<Slot> {
  const slots: (Slot & { key: string | undefined })[] = [];
  const links = linksIn(config);
  // Remotes go when their work ends, so one that is in use may come after a gap.
  const remotes = config.subsections("remote");
  for (const remote of remoteNames(folders, remotes.length + MOST_GAPS)) {
    const url = config.get(["remote", remote], "url");
    if (url === undefined ? remote === "origin" : !links.includes(url)) continue;
    const files = slots.length === 0 ? "waybill" : `waybill-${slots.length + 1}`;
    slots.push({ remote, files, key: url && keyIn(url) });
  }
  const own = slots.find((slot) => slot.key === key);
  if (own) return own;
  for (const slot of slots) if (slot.key === undefined || (await endedWork(client, slot.key))) return slot;
  throw new Error("there are more names than remotes, so one is free");
}

async function pointAtBroker(config: GitConfig, remote: string, url: string, token: string): Promise<void> {
  const before = config.get(["remote", remote], "url");
  for (const old of new Set([before ?? url, url])) await unlink(config, old);
  const fetch = `+refs/heads/*:refs/remotes/${remote}/*`;
  await config.set(["remote", remote], before === undefined ? { url, fetch } : { url });
  link(config, url, token);
  // Git puts a remote's proxy above a URL's.
  if (mustBypassProxy(url)) await config.set(["remote", remote], { proxy: "" });
  else if (before !== undefined && config.get(["http", before], "proxy") === "")
    await config.unset(["remote", remote], "proxy");
}

/** The ref whose files the branch will have: itself if the checkout has it already. Undefined in an empty repository. */
async function startOf(dir: string, remote: string, branch: string, base: string | undefined) {
  const local = `refs/heads/${branch}`;
  const refs = (
    await git(dir, ["for-each-ref", "--format=%(refname)", local, `refs/remotes/${remote}`])
  ).split("\n");
  if (refs.includes(local)) return local;
  return [branch, base ?? (await defaultBranchOf(dir, remote))]
    .flatMap((name) => (name === undefined ? [] : `refs/remotes/${remote}/${name}`))
    .find((ref) => refs.includes(ref));
}

/** Git LFS goes where the remote does, unless `.lfsconfig` names a server. An address of the user's own stays. */
async function overruleLfsConfig(config: GitConfig, dir: string, start: string, url: string): Promise<void> {
  const chosen = config.get(["lfs"], "url");
  if (chosen !== undefined && !linksIn(config).some((each) => chosen.startsWith(`${each}/`))) return;
  if (!(await answerOf(dir, "config", "--blob", `${start}:.lfsconfig`, "--get-regexp", "url$"))) return;
  for (const name of ["url", "pushurl"]) {
    await config.unset(["lfs"], name);
    config.add(["lfs"], [name, `${url}/info/lfs`]);
  }
}

async function switchTo(
  dir: string,
  branch: string,
  start: string | undefined,
  { resume, wasCutShort }: { resume: boolean; wasCutShort: boolean },
): Promise<void> {
  if (start === `refs/heads/${branch}`) {
    // In a merge, git refuses even a switch to the branch that it is on.
    if (!resume && (await answerOf(dir, "branch", "--show-current")) !== branch)
      await git(dir, ["switch", "--quiet", "--no-guess", branch]);
    return;
  }
  // A download that failed has left some of the files behind.
  const force = wasCutShort ? ["--force"] : [];
  await git(dir, [
    "switch",
    "--quiet",
    ...(start ? [...force, "--no-track", "--create", branch, start] : ["--orphan", branch]),
  ]);
}

async function defaultBranchOf(dir: string, remote: string): Promise<string | undefined> {
  return /^ref: refs\/heads\/(\S+)/.exec(await git(dir, ["ls-remote", "--symref", remote, "HEAD"]))?.[1];
}
