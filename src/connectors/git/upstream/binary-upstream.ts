// An upstream through the git binary: one by path, and whatever ssh-upstream.ts leaves to git.
import { setMaxListeners } from "node:events";
import { devNull } from "node:os";
import { resolve } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import type { EffectRefusal, SendResult } from "../../connector.ts";
import { GitError, type GitOptions, outputOf, startGit } from "../git-process.ts";
import { sha256Refusal, toRefs, ZERO_ID } from "../refs.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { toLines } from "../repository.ts";
import { withoutProgress } from "./progress.ts";
import { inQuotes } from "./ssh-address.ts";
import { assertInTime, refused, type Upstream, unknown } from "./upstream.ts";

/** Git's last words when it never heard the upstream's greeting, and so sent nothing. */
const NO_CONTACT = /^fatal: Could not read from remote repository\.\n\nPlease make sure.*\n.*\n$(?![\s\S])/m;
const OTHER_HASH = /^fatal: the receiving end does not support this repository's hash algorithm$/m;
/** After this, git only checks what it has received, and says nothing while it does. */
const ALL_RECEIVED = /Receiving objects: 100% .*, done\./;

/** `fetchEnvironment` says how a fetch runs ssh. */
export function openBinaryUpstream(
  options: GitRemoteOptions,
  fetchEnvironment = async () => sshEnvironment(options),
): Upstream {
  const { url } = options;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const transport: GitOptions = {
    signal: closing.signal,
    silenceMs: options.limits.timeoutMs,
    env: sshEnvironment(options),
  };
  const listRemote = (prefixes: readonly string[], env: NodeJS.ProcessEnv = {}) =>
    outputOf(
      startGit(
        [
          "ls-remote",
          "--symref",
          "--",
          url,
          "HEAD",
          "refs/heads/*",
          ...prefixes.map((prefix) => `${prefix}*`),
        ],
        {
          ...transport,
          env: { ...transport.env, GIT_DIR: devNull, ...env },
        },
      ),
    ).catch((error) => Promise.reject(unreachable(error)));

  return {
    async list(prefixes) {
      const { stdout } = await listRemote(prefixes);
      // An empty repository has no ids to show its hash by, but its greeting names it.
      if (
        stdout === "" &&
        /object-format=sha256/.test((await listRemote(prefixes, { GIT_TRACE_PACKET: "2" })).stderr)
      ) {
        throw sha256Refusal();
      }
      const lines = stdout.split("\n").filter((line) => !line.startsWith("ref: "));
      return toRefs(lines, /^ref: (.+)\tHEAD$/m.exec(stdout)?.[1], prefixes);
    },

    async fetch(into, wanted, _held, onProgress) {
      let isReceived = false;
      const onStderr = (text: string) => {
        isReceived ||= ALL_RECEIVED.test(text);
        onProgress?.(text);
      };
      const watched = {
        ...transport,
        env: await fetchEnvironment(),
        onStderr,
        mayBeSilent: () => isReceived,
      };
      const args = ["fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--stdin", "--", url];
      const { stderr } = await outputOf(into.start(args, watched), toLines(wanted)).catch((error) =>
        Promise.reject(unreachable(error)),
      );
      // Git only warns of this.
      if (/shallow roots are not allowed/.test(stderr)) {
        throw refuse(
          "remote_unreachable",
          "the upstream is a shallow repository, and its history is not whole",
        );
      }
    },

    async push({ ref, old, commit, repository, isLate }) {
      assertInTime(isLate);
      closing.signal.throwIfAborted();
      const lease = `--force-with-lease=${ref}:${old ?? ""}`;
      const source = commit === ZERO_ID ? "" : commit;
      const args = ["push", "--porcelain", "--progress", lease, "--", url, `${source}:${ref}`];
      try {
        const { stdout, stderr } = await outputOf(repository.start(args, { ...transport, answers: [1] }));
        return readPorcelain(stdout, ref, withoutProgress(stderr));
      } catch (error) {
        if (error instanceof GitError && error.exitCode === 128) {
          if (NO_CONTACT.test(error.stderr)) throw unreachable(error);
          if (OTHER_HASH.test(error.stderr)) throw sha256Refusal();
        }
        return unknown(`the upstream gave no answer to the push: ${causeOf(error)}`);
      }
    },

    close: async () => closing.abort(),
  };
}

function readPorcelain(stdout: string, ref: string, said: string): SendResult {
  const rows = stdout.split("\n").map((line) => line.split("\t"));
  const [flag, , summary = ""] = rows.find((row) => row[1]?.endsWith(`:${ref}`)) ?? [];
  // Moved on, created, forced or deleted.
  if (flag !== undefined && /^[ *+-]$/.test(flag)) return { outcome: "accepted" };
  if (flag === "=") return unknown("the branch was at this commit before the push");
  if (flag === "!" && summary.startsWith("[rejected]"))
    return refused("non_fast_forward", "the branch has moved");
  if (flag === "!" && summary.startsWith("[remote rejected]")) {
    return refused("push_rejected", `the upstream refused the push: ${summary} ${said}`);
  }
  return unknown(`the upstream's answer to the push is unclear: ${summary} ${said}`);
}

const causeOf = (error: unknown) =>
  error instanceof GitError ? withoutProgress(error.stderr.replace(NO_CONTACT, "")) : messageOf(error);

const unreachable = (error: unknown) => unreachableFor(causeOf(error));

export function unreachableFor(cause: string): EffectRefusal {
  return /Permission denied \(/.test(cause)
    ? refuse("broker_credentials_missing", `the upstream does not take the broker's key: ${cause}`)
    : refuse("remote_unreachable", `cannot reach the upstream: ${cause}`);
}

/** Ssh's arguments. It takes the first value that it is given for a setting, so those in `first` overrule the rest. */
export function sshOptions({ sshKeyFile, knownHostsFile }: GitRemoteOptions, first: string[] = []): string[] {
  const file = (path: string) => `"${resolve(path).replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
  return [
    ...first,
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    // A connection that the user's own settings share may have logged in with another key.
    "ControlMaster=no",
    "ControlPath=none",
    // Ends a dead connection while git is allowed to be silent.
    "ServerAliveInterval=60",
    ...(sshKeyFile ? [`IdentityFile=${file(sshKeyFile)}`, "IdentitiesOnly=yes"] : []),
    ...(knownHostsFile
      ? [`UserKnownHostsFile=${file(knownHostsFile)}`, `GlobalKnownHostsFile=${devNull}`]
      : []),
  ].flatMap((setting) => ["-o", setting]);
}

export const sshAgentOf = ({ sshKeyFile }: GitRemoteOptions): NodeJS.ProcessEnv => ({
  SSH_AUTH_SOCK: sshKeyFile ? undefined : process.env.SSH_AUTH_SOCK,
});

export function sshEnvironment(options: GitRemoteOptions, first: string[] = []): NodeJS.ProcessEnv {
  return {
    // Git hands this to a shell.
    GIT_SSH_COMMAND: ["ssh", ...sshOptions(options, first).map(inQuotes)].join(" "),
    GIT_SSH_VARIANT: "ssh",
    ...sshAgentOf(options),
  };
}
