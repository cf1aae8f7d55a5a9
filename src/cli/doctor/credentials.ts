// A credential is tried only at an upstream on the host that it is kept for. Any other is taken to be able to push.
import { homedir } from "node:os";
import { join } from "node:path";
import { findingsOn, type ProbeResult } from "./findings.ts";
import { ask, entriesOf, textOf } from "./probes.ts";
import { checkRegistries } from "./registries.ts";
import { loginsInFile, loginsInVariable, onlyReads, type StoredLogin } from "./stored-logins.ts";

const { closed, open, unchecked } = findingsOn("credentials");

const TOKEN_NAME =
  /^(GH|GITHUB|GL|GITLAB|GITEA|FORGEJO|BITBUCKET|GIT|AZURE_DEVOPS)_(\w+_)?(TOKEN|PAT|PASSWORD)$|^(CI_JOB_TOKEN|SYSTEM_ACCESSTOKEN)$/;
const TOKEN_VALUE = /\b(gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20})/;
const PRIVATE_KEY = /PRIVATE KEY-----/;

const STORES: [file: string, sign: RegExp][] = [
  [".git-credentials", /@/],
  [".config/git/credentials", /@/],
  [".netrc", /\bpassword\s/],
  [".config/gh/hosts.yml", /\b(oauth_token|user): *\S/],
  [".config/glab-cli/config.yml", /\btoken: *\S/],
];

/** The readable files under somebody's home folder that hold a credential for a git host. */
export function credentialFiles(folder: string): string[] {
  // A folder that cannot be listed may still give up a key with a usual name.
  const usualKeys = ["id_ed25519", "id_ecdsa", "id_rsa"].map((name) => join(folder, ".ssh", name));
  const keys = [...new Set([...usualKeys, ...entriesOf(join(folder, ".ssh"))])];
  return [
    ...keys.filter((path) => PRIVATE_KEY.test(textOf(path))),
    ...STORES.filter(([file, sign]) => sign.test(textOf(join(folder, file)))).map(([file]) =>
      join(folder, file),
    ),
  ];
}

function checkSshAgent(): ProbeResult[] {
  if (!process.env.SSH_AUTH_SOCK) return [];
  const fix = "Start the agent with waybill run, which passes on no SSH agent.";
  const { status, stderr } = ask("ssh-add", ["-l"]);
  // An empty one counts, since its owner may load a key at any time.
  if (status === 0 || status === 1)
    return [open(`an SSH agent is in reach, with ${status === 0 ? "keys" : "no key yet"}`, fix)];
  return /No such file|Permission denied|Connection refused/.test(stderr)
    ? []
    : [unchecked("SSH_AUTH_SOCK is set, and ssh-add gave no answer", fix)];
}

const TO_TRY =
  "If it only reads, name its host in GH_HOST, GITLAB_HOST or GITEA_HOST, and the repository with --remote.";

export async function checkCredentials(upstreams: readonly string[] = []): Promise<ProbeResult[]> {
  const judge = async (holder: string, logins: StoredLogin[], fix: string) =>
    (await onlyReads(logins, upstreams))
      ? closed(`${holder}, which cannot push to the upstreams`)
      : open(holder, fix);
  const variables = Object.entries(process.env)
    .filter(([name, value]) => value && (TOKEN_NAME.test(name) || TOKEN_VALUE.test(value)))
    .map(([name, value = ""]) =>
      judge(
        `the variable ${name} holds a git host's token`,
        loginsInVariable(name, value),
        `Unset it, and revoke the token. ${TO_TRY}`,
      ),
    );
  const files = credentialFiles(homedir()).map((path) =>
    judge(
      `${path} holds a credential`,
      loginsInFile(path),
      "Take it from this user: the broker fetches and pushes for the agent.",
    ),
  );
  const findings = [
    ...(await Promise.all([...variables, ...files])),
    ...checkRegistries(),
    ...checkSshAgent(),
  ];
  return findings.length > 0
    ? findings
    : [closed("no token of a git host or a package registry, credential file, SSH key or SSH agent")];
}
