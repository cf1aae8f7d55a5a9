// Whether an upstream would take a push, learnt from its greeting alone: nothing is sent and nothing changes.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../../protocol/errors.ts";
import { GitError, outputOf, startGit } from "../git-process.ts";
import { oneLine } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { sshEnvironment } from "./binary-upstream.ts";
import { readCredential } from "./http-credential.ts";
import { endpointOf, StatusError } from "./http-endpoint.ts";

export type PushAccess = { answer: "allowed" } | { answer: "denied" | "unknown"; cause: string };

const SSH_DENIAL = /permission denied|permission to .* denied|read.only|not allowed to (push|write)/i;

/** By git's rule: with no scheme, a colon before the first slash means ssh. */
export function transportOf(url: string): "http" | "ssh" | "path" | "other" {
  if (/^https?:\/\//i.test(url)) return "http";
  if (/^[a-z][\w+.-]*:\/\//i.test(url)) return /^ssh:/i.test(url) ? "ssh" : "other";
  return /^[^/]+:/.test(url) ? "ssh" : "path";
}

/** `ssh` is the environment that git runs ssh with. By default it is the broker's. */
export async function pushAccess(
  remote: GitRemoteOptions,
  ssh = sshEnvironment(remote),
): Promise<PushAccess> {
  const { url } = remote;
  try {
    if (/^file:\/\//i.test(url)) return onDisk(fileURLToPath(url));
    if (transportOf(url) === "path") return onDisk(url);
    return await (transportOf(url) === "http" ? overHttp(remote) : throughGit(remote, ssh));
  } catch (error) {
    return { answer: "unknown", cause: oneLine(messageOf(error)) };
  }
}

async function overHttp(remote: GitRemoteOptions, startedAt = Date.now()): Promise<PushAccess> {
  const credential = await readCredential(remote);
  try {
    await endpointOf(remote)({ service: "git-receive-pack", credential }, async () => {});
    return { answer: "allowed" };
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
    const { status, movedTo } = error;
    if (await remote.afterDenial?.(status, startedAt)) return overHttp(remote, startedAt);
    // Hosts hide a private repository from a stranger's credential, but first ask anyone who brings none.
    if (status === 401 || status === 403 || (status === 404 && credential.headers.authorization))
      return { answer: "denied", cause: `HTTP ${status}` };
    const meaning = movedTo ? "a redirect; name the address that it leads to" : "not git's greeting";
    return { answer: "unknown", cause: `HTTP ${status}, which is ${meaning}` };
  }
}

async function throughGit({ url, limits }: GitRemoteOptions, ssh: NodeJS.ProcessEnv): Promise<PushAccess> {
  const args = ["-c", "protocol.version=0", "ls-remote", "--upload-pack=git-receive-pack", "--", url, "HEAD"];
  try {
    await outputOf(startGit(args, { silenceMs: limits.timeoutMs, env: { ...ssh, GIT_DIR: devNull } }));
    return { answer: "allowed" };
  } catch (error) {
    const said = error instanceof GitError ? error.stderr.split("fatal: Could not read")[0] : undefined;
    const cause = oneLine(said || messageOf(error));
    return { answer: SSH_DENIAL.test(cause) ? "denied" : "unknown", cause };
  }
}

function onDisk(path: string): PushAccess {
  try {
    accessSync(path);
    const repository = existsSync(join(path, ".git")) ? join(path, ".git") : path;
    const parts = ["", "objects", "refs", "refs/heads"].map((part) => join(repository, part));
    return parts.some(canChange) ? { answer: "allowed" } : { answer: "denied", cause: "it is not writable" };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EACCES") throw error;
    return { answer: "denied", cause: "its folder is closed" };
  }
}

/** An owner can always change the mode. */
export function canChange(path: string): boolean {
  if (statSync(path).uid === process.getuid?.()) return true;
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
