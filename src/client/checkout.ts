import { accessSync, constants, existsSync, mkdirSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { pushOf } from "../api/brief.ts";
import type { Brief } from "../api/views.ts";
import { causeOf } from "../node/files.ts";
import { isLoopback } from "../node/loopback.ts";
import { WaybillError } from "../protocol/errors.ts";
import { isText } from "../protocol/values.ts";
import type { Client } from "./client.ts";
import { saveFiles } from "./files.ts";
import { git } from "./git.ts";
import { GitConfig } from "./git-config.ts";
import { waitForMirror } from "./mirror-wait.ts";

export interface Checkout {
  dir: string;
  remote: string;
  branch: string;
  /** Holds the task and its attachments, out of git's sight. */
  files: string;
}

export const gitUrl = (broker: string, key: string, remote: string) =>
  `${broker}/git/${encodeURIComponent(key)}/${encodeURIComponent(remote)}.git`;

/** A proxy reads all that is sent over plain HTTP, the claim token too, and its loopback is not this machine's. */
export function mustBypassProxy(url: string): boolean {
  const parsed = URL.parse(url);
  return parsed?.protocol !== "https:" || isLoopback(parsed.hostname);
}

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
    const top = await answerOf(dir, "rev-parse", "--show-toplevel");
    if (top) return top;
    throw new WaybillError("bad_option", `${dir} is not in a git checkout; use --clone DIR for a new one`);
  }
  assertCanHoldClone(dir);
  // A clone that an earlier try began and did not finish has no commit checked out, and nothing to lose.
  const entries = existsSync(dir) ? readdirSync(dir) : [];
  const isUnfinished =
    entries.join() === ".git" && (await answerOf(dir, "rev-parse", "--verify", "HEAD")) === undefined;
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
  const params = pushOf(brief)?.params;
  if (!params) return undefined;
  const branch = String(params.branch);
  const url = gitUrl(client.url, brief.key, String(params.remote));
  if (isNew) {
    mkdirSync(dir, { recursive: true });
    await git(dir, ["init", "--quiet"]);
  }
  const [config, folders] = await Promise.all([GitConfig.open(dir), gitFoldersOf(dir)]);
  const slot = isNew
    ? { remote: "origin", files: "waybill" }
    : await slotFor(client, config, folders, brief.key);
  const { remote } = slot;
  if (isNew) equipClone(config, client.identity.name);
  await pointAtBroker(config, remote, url, token);
  await config.set(["branch", branch], { remote, pushRemote: remote, merge: `refs/heads/${branch}` });
  await config.save(join(folders.common, "config"));

  // All that needs the broker comes first: a clone can be tried again only until it has a commit checked out.
  await waitForMirror(url, token, onProgress);
  await git(dir, ["fetch", "--quiet", "--prune", "--no-auto-gc", remote]);
  const files = join(folders.own, slot.files);
  await saveFiles(client, brief.key, brief.files, files, { replace: true });
  await switchTo(dir, remote, branch, isText(params.base) ? params.base : undefined, resume);
  return { dir, remote, branch, files };
}

/** They differ in a linked worktree. */
interface GitFolders {
  own: string;
  common: string;
}

async function gitFoldersOf(dir: string): Promise<GitFolders> {
  const paths = await git(dir, ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
  const [own = "", common = ""] = paths.split("\n");
  return { own, common };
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
function* remoteNames({ own, common }: GitFolders): Generator<string, never> {
  const stem = own === common ? "waybill-broker" : `waybill-${basename(own)}`;
  if (own === common) yield* ["origin", "waybill"];
  for (let number = 1; ; number++) yield number === 1 ? stem : `${stem}-${number}`;
}

/** Work that this broker does not show may be another's, and so is taken to go on. */
async function hasEnded(client: Client, key: string): Promise<boolean> {
  try {
    return (await client.call("show", { key })).claim?.state !== "RESERVED";
  } catch (error) {
    if (error instanceof WaybillError && error.code === "operation_unknown") return false;
    throw error;
  }
}

/**
 * A checkout keeps its own remotes, and those of other handoffs that are still held. A handoff gets the one that
 * it had before, or else one whose work has ended, or else a new one.
 */
async function slotFor(client: Client, config: GitConfig, folders: GitFolders, key: string): Promise<Slot> {
  const used: (Slot & { key: string })[] = [];
  const names = remoteNames(folders);
  for (;;) {
    const { value: remote } = names.next();
    const slot = { remote, files: used.length === 0 ? "waybill" : `waybill-${used.length + 1}` };
    const url = config.get(["remote", remote], "url");
    if (url === undefined && remote !== "origin") {
      for (const earlier of used) if (await hasEnded(client, earlier.key)) return earlier;
      return slot;
    }
    if (url === undefined || config.get(["http", url], "waybill") !== "true") continue;
    const held = decodeURIComponent(basename(dirname(url)));
    if (held === key) return slot;
    used.push({ ...slot, key: held });
  }
}

async function pointAtBroker(config: GitConfig, remote: string, url: string, token: string): Promise<void> {
  const before = config.get(["remote", remote], "url");
  for (const old of new Set([before ?? url, url])) {
    for (const section of ["http", "credential"]) await config.remove([section, old]);
  }
  const fetch = `+refs/heads/*:refs/remotes/${remote}/*`;
  await config.set(["remote", remote], before === undefined ? { url, fetch } : { url });
  config.add(
    ["http", url],
    ["waybill", "true"],
    ["extraHeader", ""],
    ["extraHeader", `Authorization: Bearer ${token}`],
  );
  config.add(["credential", url], ["helper", ""]);
  if (mustBypassProxy(url)) {
    // An empty proxy means none, whatever the environment says. Git puts a remote's setting above a URL's.
    config.add(["http", url], ["proxy", ""]);
    await config.set(["remote", remote], { proxy: "" });
  } else if (before !== undefined && config.get(["http", before], "proxy") === "") {
    await config.unset(["remote", remote], "proxy");
  }
}

async function switchTo(
  dir: string,
  remote: string,
  branch: string,
  base: string | undefined,
  resume: boolean,
): Promise<void> {
  const local = `refs/heads/${branch}`;
  const refs = (
    await git(dir, ["for-each-ref", "--format=%(refname)", local, `refs/remotes/${remote}`])
  ).split("\n");
  if (refs.includes(local)) {
    // In a merge, git refuses even a switch to the branch that it is on.
    if (!resume && (await answerOf(dir, "branch", "--show-current")) !== branch)
      await git(dir, ["switch", "--quiet", "--no-guess", branch]);
    return;
  }
  const start = [branch, base ?? (await defaultBranchOf(dir, remote))]
    .flatMap((name) => (name === undefined ? [] : `refs/remotes/${remote}/${name}`))
    .find((ref) => refs.includes(ref));
  await git(dir, [
    "switch",
    "--quiet",
    ...(start ? ["--no-track", "--create", branch, start] : ["--orphan", branch]),
  ]);
}

async function defaultBranchOf(dir: string, remote: string): Promise<string | undefined> {
  return /^ref: refs\/heads\/(\S+)/.exec(await git(dir, ["ls-remote", "--symref", remote, "HEAD"]))?.[1];
}
