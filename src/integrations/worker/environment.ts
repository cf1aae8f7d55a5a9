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

export function withoutCredentials(env: NodeJS.ProcessEnv, passed: readonly string[]): NodeJS.ProcessEnv {
  const unset = passed.find((name) => env[name] === undefined);
  if (unset !== undefined) {
    // Only the name is repeated, in case a value came with it.
    const [name] = unset.split("=");
    throw new WaybillError("bad_option", `--env takes the name of a variable that is set, such as ${name}`);
  }
  const kept = Object.entries(env).filter(([name]) => HARMLESS.test(name) || passed.includes(name));
  return { ...Object.fromEntries(kept), ...GIT_WITHOUT_CREDENTIALS };
}
