import { devNull } from "node:os";
import { dirname } from "node:path";
import { WaybillError } from "../../protocol/errors.ts";

/** Credentials go by any name, so what is known to be harmless is listed instead. */
const HARMLESS =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LC_\w+|NO_COLOR|XDG_(CONFIG|CACHE|DATA|STATE)_HOME|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|GIT_CONFIG_(GLOBAL|NOSYSTEM)|WAYBILL_PRIVATE_NETWORK)$/;

/** Git asks no helper, key or person for a credential. A clone's own token is in its config. */
const GIT_WITHOUT_CREDENTIALS = {
  GIT_CONFIG_COUNT: "1",
  GIT_CONFIG_KEY_0: "credential.helper",
  GIT_CONFIG_VALUE_0: "",
  GIT_SSH_COMMAND: "false",
  GIT_TERMINAL_PROMPT: "0",
};

export function withoutCredentials(
  env: NodeJS.ProcessEnv,
  passed: readonly string[],
): Record<string, string> {
  const unset = passed.find((name) => env[name] === undefined);
  if (unset !== undefined) {
    // Only the name is repeated, in case a value came with it.
    const [name] = unset.split("=");
    throw new WaybillError("bad_option", `--env takes the name of a variable that is set, such as ${name}`);
  }
  const kept = Object.entries(env).flatMap(([name, value = ""]) =>
    HARMLESS.test(name) || passed.includes(name) ? [[name, value]] : [],
  );
  return { ...Object.fromEntries(kept), ...GIT_WITHOUT_CREDENTIALS };
}

/** Settings of the user's, or of the agent's making, that would hide a change or send more than one commit's branch. */
const WORKERS_SETTINGS = {
  "core.excludesFile": devNull,
  "core.fsmonitor": "false",
  "core.untrackedCache": "false",
  "core.ignoreStat": "false",
  "core.checkStat": "default",
  "core.trustctime": "true",
  "color.ui": "false",
  "i18n.commitEncoding": "UTF-8",
  "i18n.logOutputEncoding": "UTF-8",
  "push.gpgSign": "false",
  "push.recurseSubmodules": "no",
  "push.pushOption": "",
  "fetch.recurseSubmodules": "no",
  "submodule.recurse": "false",
  "remote.origin.mirror": "false",
  "add.ignoreErrors": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
};

function withSettings(env: NodeJS.ProcessEnv, settings: Record<string, string>): NodeJS.ProcessEnv {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const numbered = Object.entries(settings).flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(numbered), GIT_CONFIG_COUNT: `${first + numbered.length / 2}` };
}

/** If the command breaks its repository, git must not take one in a folder above for it. */
export const forWorkersGit = (env: NodeJS.ProcessEnv, dir: string) =>
  withSettings({ ...env, GIT_CEILING_DIRECTORIES: dirname(dir) }, WORKERS_SETTINGS);

export const forFirstClone = (env: NodeJS.ProcessEnv, dir: string) =>
  withSettings(forWorkersGit(withoutCredentials(env, []), dir), { "core.hooksPath": devNull });
