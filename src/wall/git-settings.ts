import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { WaybillError } from "../protocol/errors.ts";
import { shellWord } from "./paths.ts";

export interface Setting {
  scope: string;
  file: string;
  key: string;
  value: string;
}

/** Reading the index would otherwise start the file monitor that the repository names. */
export function askGit(git: string, cwd: string, args: string[], input = ""): string {
  const { GIT_DIR, GIT_WORK_TREE, GIT_COMMON_DIR, GIT_INDEX_FILE, GIT_CONFIG, ...env } = process.env;
  const options = { cwd, env, input, encoding: "utf8", maxBuffer: 2 ** 26, timeout: 20_000 } as const;
  const { status, stdout, stderr, error } = spawnSync(git, ["-c", "core.fsmonitor=", ...args], options);
  if (status === 0) return stdout;
  throw new WaybillError("wall_refused", `git failed in ${cwd}: ${error?.message ?? stderr.trim()}`);
}

function list(git: string, cwd: string, args: string[], input?: string): Setting[] {
  const fields = askGit(
    git,
    cwd,
    ["config", ...args, "--list", "-z", "--show-scope", "--show-origin"],
    input,
  );
  return [...fields.matchAll(/([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].map(
    ([, scope = "", origin = "", key = "", value = "true"]) => ({
      scope,
      file: resolve(cwd, origin.replace(/^file:/, "")),
      key,
      value,
    }),
  );
}

/** Everything that the person's git obeys in a checkout, the last of each key winning. */
export const settingsAt = (git: string, checkout: string) =>
  list(git, checkout, []).filter(({ scope }) => scope !== "command");

/** The settings in a config file's bytes, with no includes followed. */
export const settingsIn = (git: string, text: string) => list(git, "/", ["--file", "-"], text);

export const settingOf = (settings: readonly Setting[], key: string) =>
  settings.findLast((setting) => setting.key === key)?.value;

/** A password in a URL, or a user name that is really a token. */
const SECRET_IN_URL =
  /(?<=https?:\/\/)(?:[^/@\s]*:[^/@\s]+|(?:gh[opsu]_|github_pat_|glpat-)[^/@\s]+|\w{32,})@/i;

function mendFor({ file, key, value }: Setting, all: readonly Setting[]): string | undefined {
  const edit = (...words: string[]) => ["git", "config", "--file", file, ...words].map(shellWord).join(" ");
  // Naming this key would print the secret.
  if (SECRET_IN_URL.test(key)) return edit("--edit");
  if (/\.(url|pushurl|proxy)$/.test(key) && SECRET_IN_URL.test(value))
    return edit("--replace-all", key, value.replace(SECRET_IN_URL, ""));
  // The header that a claim leaves is the agent's own token for the broker.
  const isClaim = settingOf(all, key.replace(/extraheader$/, "waybill")) === "true";
  const isSecret =
    SECRET_IN_URL.test(value) ||
    /\.(password|smtppass|pass|token|oauth-token)$/.test(key) ||
    (/^http\.(.*\.)?extraheader$/.test(key) && /^[^:]*(auth|token|cookie|key)/i.test(value) && !isClaim) ||
    (/^credential\.(.*\.)?helper$/.test(key) && /password=(?!["']?\$)/.test(value));
  return isSecret ? edit("--unset-all", key) : undefined;
}

/** The agent can read the checkout's config, so a credential there would be the agent's. */
export function refuseCredentials(settings: readonly Setting[]): void {
  const mends = new Set(settings.flatMap((setting) => mendFor(setting, settings) ?? []));
  if (mends.size === 0) return;
  const cause = "the checkout's git config holds a credential, which the agent could read";
  throw new WaybillError("wall_refused", `${cause}; keep it elsewhere, then run: ${[...mends].join(" && ")}`);
}
