import {
  accessSync,
  appendFileSync,
  chmodSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
} from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { pushOf } from "../api/brief.ts";
import type { Brief } from "../api/views.ts";
import { causeOf } from "../node/files.ts";
import { WaybillError } from "../protocol/errors.ts";
import { isText } from "../protocol/values.ts";
import type { Client } from "./client.ts";
import { saveFiles } from "./files.ts";
import { git } from "./git.ts";

export interface Checkout {
  dir: string;
  remote: string;
  branch: string;
  /** Holds the task and its attachments, out of git's sight. */
  files: string;
}

export const gitUrl = (broker: string, key: string, remote: string) =>
  `${broker}/git/${encodeURIComponent(key)}/${encodeURIComponent(remote)}.git`;

const answerOf = (dir: string, ...args: string[]) => git(dir, args).catch(() => undefined);

const hasRef = async (dir: string, ref: string) =>
  (await answerOf(dir, "show-ref", "--verify", ref)) !== undefined;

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
  { resume = false } = {},
): Promise<Checkout | undefined> {
  const params = pushOf(brief)?.params;
  if (!params) return undefined;
  const branch = String(params.branch);
  const url = gitUrl(client.url, brief.key, String(params.remote));
  if (isNew) {
    mkdirSync(dir, { recursive: true });
    await git(dir, ["init", "--quiet"]);
    await git(dir, ["config", "credential.helper", ""]);
  }
  const remote = await pointAtBroker(dir, url, token, isNew);
  await git(dir, ["fetch", "--quiet", "--prune", remote]);
  // All that needs the broker comes first: a clone can be tried again only until it has a commit checked out.
  const files = resolve(dir, await git(dir, ["rev-parse", "--git-path", "waybill"]));
  await saveFiles(client, brief.key, brief.files, files, { replace: true });
  if (!(resume && (await hasRef(dir, `refs/heads/${branch}`))))
    await switchTo(dir, remote, branch, isText(params.base) ? params.base : undefined);
  await git(dir, ["config", `branch.${branch}.remote`, remote]);
  await git(dir, ["config", `branch.${branch}.pushRemote`, remote]);
  await git(dir, ["config", `branch.${branch}.merge`, `refs/heads/${branch}`]);
  if (isNew && !(await answerOf(dir, "config", "user.email"))) {
    await git(dir, ["config", "user.name", client.identity.name]);
    await git(dir, ["config", "user.email", `${client.identity.name}@waybill.invalid`]);
  }
  return { dir, remote, branch, files };
}

/** A checkout keeps its own remotes: the name is one that led to a broker before, or else one that is free. */
async function remoteFor(dir: string): Promise<string> {
  for (const name of ["origin", "waybill"]) {
    const url = await answerOf(dir, "config", `remote.${name}.url`);
    const isUsable =
      url === undefined
        ? name !== "origin"
        : (await answerOf(dir, "config", `http.${url}.waybill`)) === "true";
    if (isUsable) return name;
  }
  return "waybill-broker";
}

async function pointAtBroker(dir: string, url: string, token: string, isNew: boolean): Promise<string> {
  const remote = isNew ? "origin" : ((await remoteOfWorktree(dir)) ?? (await remoteFor(dir)));
  const before = await answerOf(dir, "config", `remote.${remote}.url`);
  for (const old of new Set([before ?? url, url])) {
    for (const section of ["http", "credential"])
      await answerOf(dir, "config", "--remove-section", `${section}.${old}`);
  }
  await git(dir, ["remote", before === undefined ? "add" : "set-url", remote, url]);

  // Written to the file, since an argument of git config would show the token to every user of the machine.
  const config = resolve(dir, await git(dir, ["rev-parse", "--git-path", "config"]));
  chmodSync(config, 0o600);
  const header = `[http "${url}"]\n\twaybill = true\n\textraHeader =\n\textraHeader = Authorization: Bearer ${token}\n`;
  appendFileSync(config, `\n${header}[credential "${url}"]\n\thelper =\n`);
  return remote;
}

/** Linked worktrees share their remotes, so each needs one of its own. Git's name for a worktree is fit for a ref. */
async function remoteOfWorktree(dir: string): Promise<string | undefined> {
  const paths = await git(dir, ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
  const [own = "", common] = paths.split("\n");
  return own === common ? undefined : `waybill-${basename(own)}`;
}

async function switchTo(
  dir: string,
  remote: string,
  branch: string,
  base: string | undefined,
): Promise<void> {
  if (await hasRef(dir, `refs/heads/${branch}`)) {
    // In a merge, git refuses even a switch to the branch that it is on.
    if ((await answerOf(dir, "branch", "--show-current")) !== branch)
      await git(dir, ["switch", "--quiet", "--no-guess", branch]);
    return;
  }
  for (const start of [branch, base ?? (await defaultBranchOf(dir, remote))]) {
    const ref = `refs/remotes/${remote}/${start}`;
    if (start === undefined || !(await hasRef(dir, ref))) continue;
    await git(dir, ["switch", "--quiet", "--no-track", "--create", branch, ref]);
    return;
  }
  await git(dir, ["switch", "--quiet", "--orphan", branch]);
}

async function defaultBranchOf(dir: string, remote: string): Promise<string | undefined> {
  return /^ref: refs\/heads\/(\S+)/.exec(await git(dir, ["ls-remote", "--symref", remote, "HEAD"]))?.[1];
}
