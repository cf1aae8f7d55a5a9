import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pushOf } from "../api/brief.ts";
import type { Brief } from "../api/views.ts";
import { checkOut, gitUrl } from "../client/checkout.ts";
import type { Client } from "../client/client.ts";
import { saveFiles } from "../client/files.ts";
import { tryGit } from "../client/git.ts";
import { initRepository } from "../client/init-repository.ts";
import { builtinCrypto } from "../node/crypto.ts";

export const WORK_FOLDER = "waybill-work";

/** Where a key is worked on. Somebody else chose the key, so only a plain one is used as a name. */
export function workFolderOf(folder: string, key: string): string {
  const isPlain = /^[a-z0-9][a-z0-9_-]{0,63}$/.test(key);
  const readable = key.replace(/\W+/g, "_").slice(0, 40);
  return resolve(
    folder,
    WORK_FOLDER,
    isPlain ? key : `${readable}.${builtinCrypto.sha256(key).slice(0, 12)}`,
  );
}

/** Work folders may lie inside somebody's checkout. */
export const hideFromGit = (workFolder: string) => writeFileSync(join(workFolder, "..", ".gitignore"), "*\n");

export const filesFolderOf = (dir: string) => join(dir, ".git", "waybill");

/**
 * Gives a claim its own folder, keeping what an earlier try left there. It is a clone if the plan has a push,
 * and otherwise an empty repository, so that git can say what has changed in either.
 */
export async function openWorkFolder(
  client: Client,
  folder: string,
  brief: Brief,
  token: string,
  onProgress?: (line: string) => void,
) {
  const dir = workFolderOf(folder, brief.key);
  mkdirSync(dir, { recursive: true });
  hideFromGit(dir);
  const isNew =
    !existsSync(join(dir, ".git")) || !(await tryGit(dir, ["rev-parse", "--verify", "HEAD"])).isOk;
  if (!(await checkOut(client, brief, token, dir, isNew, { resume: true, onProgress }))) {
    await Promise.all([
      initRepository(dir),
      saveFiles(client, brief.key, brief.files, filesFolderOf(dir), { replace: true }),
    ]);
  }
  return dir;
}

/** A checkout from which a handoff's push can be made. */
export interface PushSource {
  dir: string;
  remote: string;
  branch: string;
}

/** The handoff's own folder, else the checkout that `folder` is in, if it is the one that was claimed into. */
export async function findPushSource(folder: string, brief: Brief): Promise<PushSource | undefined> {
  const params = pushOf(brief)?.params;
  if (!params) return undefined;
  const ending = gitUrl("", brief.key, String(params.remote));
  for (const dir of [workFolderOf(folder, brief.key), folder].filter(existsSync)) {
    const { stdout } = await tryGit(dir, [
      "config",
      "--local",
      "--get-regexp",
      String.raw`^(remote\..*\.url|branch\..*\.pushremote)$`,
    ]);
    const line = stdout.split("\n").find((each) => each.endsWith(ending));
    // Work that ended and was given another push has no remote any more, only an address.
    const remote = line && (/^remote\.(.*)\.url /.exec(line)?.[1] ?? line.split(" ")[1]);
    if (remote) return { dir, remote, branch: String(params.branch) };
  }
  return undefined;
}
