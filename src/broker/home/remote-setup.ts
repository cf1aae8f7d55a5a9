import { createPrivateKey } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { EffectRefusal } from "../../connectors/connector.ts";
import { assertGitVersion } from "../../connectors/git/remote.ts";
import { userFor } from "../../connectors/git/upstream/http-credential.ts";
import { pushAccess, transportOf } from "../../connectors/git/upstream/push-access.ts";
import { loginIn } from "../../connectors/outbound/request.ts";
import { writeDurably } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { branchPatternFault } from "../../protocol/glob-spelling.ts";
import type { Reason } from "../../protocol/reasons.ts";
import { nameSchema } from "../../protocol/scalars.ts";
import { parseWith } from "../../protocol/schema.ts";
import { own } from "../../protocol/values.ts";
import type { Home } from "./home.ts";
import { probeRemote, remoteOptions } from "./remotes.ts";
import type { RemoteSettings } from "./settings.ts";

export interface NewRemote
  extends Pick<RemoteSettings, "url" | "branches" | "approvers" | "github_api" | "forge_api"> {
  name: string;
  /** A token or `user:password` for http(s), and a private key for ssh or a GitHub App. A token for ssh is its forge's. */
  credential?: string | undefined;
  githubApp?: { app_id: number; installation_id: number } | undefined;
  knownHosts?: string | undefined;
  ca?: string | undefined;
}

/** A password in a URL would show in settings and messages, so it becomes the remote's credential. */
function locate({ url, credential }: NewRemote): { url: string; credential: string | undefined } {
  const transport = transportOf(url);
  if (transport === "path") return { url: resolve(url), credential: undefined };
  if (transport !== "http") return { url, credential: transport === "ssh" ? credential : undefined };
  const parsed = URL.parse(url);
  if (!parsed) throw new WaybillError("bad_option", "a remote's address is not a valid URL");
  const [user, password] = loginIn(parsed);
  parsed.username = "";
  parsed.password = "";
  if (credential === undefined)
    return { url: parsed.href, credential: password ? `${user}:${password}` : user || undefined };
  return { url: parsed.href, credential: withUser(credential, password ? "" : user) };
}

/** Some hosts take a token only beside its owner's name, which the address that they offer for cloning holds. */
export function withUser(credential: string, user: string): string {
  const token = credential.trim();
  return user && /^[^:\s]+$/.test(token) ? `${userFor(token, user)}:${token}` : credential;
}

/** A file of the wrong kind would otherwise be sent to the upstream as a password. */
export function assertFitting({ name, url, githubApp }: NewRemote, credential: string | undefined): void {
  const unfit = (fault: string) => new WaybillError("bad_option", `the credential for ${name} ${fault}`);
  if (credential?.trim() === "") throw unfit("is empty");
  if (githubApp) {
    if (!isRsaKey(credential?.trim() ?? "")) throw unfit("must be the GitHub App's private key, a .pem file");
  } else if (credential === undefined) {
    return;
  } else if (transportOf(url) === "ssh") {
    if (!credential.includes("PRIVATE KEY-----") && !isToken(credential))
      throw unfit("must be a private key, as the remote uses ssh, or a token for its pull requests");
  } else if (/[\r\n]/.test(credential.trim())) {
    throw unfit("must be one line, a token or user:password; a GitHub App's key goes with --github-app");
  }
}

export const isToken = (credential = "") => /^\S+$/.test(credential.trim());

function isRsaKey(pem: string): boolean {
  try {
    return createPrivateKey(pem).asymmetricKeyType === "rsa";
  } catch {
    return false;
  }
}

export function assertBranches(name: string, branches: readonly string[] | undefined): void {
  const misspelt = branches?.map(branchPatternFault).find(Boolean);
  if (misspelt) throw new WaybillError("bad_option", `the branches of ${name}: ${misspelt}`);
}

/** Writes a remote's secrets into a folder of the home, and gives the settings that name them. */
export function keepSecrets(
  home: Home,
  folder: string,
  { url, credential, githubApp, knownHosts, ca }: Omit<NewRemote, "branches" | "approvers">,
) {
  const keep = (file: string, content: string | undefined) => {
    if (content === undefined) return undefined;
    // OpenSSH takes a key only with Unix line ends and a final one.
    writeDurably(home.path(folder, file), `${content.trim().replaceAll("\r\n", "\n")}\n`, { replace: true });
    return `${folder}/${file}`;
  };
  const isSshKey = transportOf(url) === "ssh" && !isToken(credential);
  const appKey = githubApp && keep("app_key.pem", credential);
  return {
    github_app: githubApp && appKey ? { ...githubApp, key_file: appKey } : undefined,
    credential_file: keep("token", isSshKey || githubApp ? undefined : credential),
    ssh_key_file: keep("ssh_key", isSshKey ? credential : undefined),
    known_hosts_file: keep("known_hosts", knownHosts),
    ca_file: keep("ca.pem", ca),
  };
}

/** Keeps a remote and its secrets in the home, and tries them. Gives a warning if it cannot be read just now. */
export async function addRemote(home: Home, remote: NewRemote): Promise<string[]> {
  const name = parseWith(
    nameSchema,
    remote.name,
    (fault) => new WaybillError("bad_option", `the remote's name: ${fault}`),
  );
  if (own(home.settings.remotes, name))
    throw new WaybillError("name_taken", `there is a remote called ${name} already`);
  assertBranches(name, remote.branches);
  await assertGitVersion();
  const { url, credential } = locate(remote);
  assertFitting(remote, credential);

  mkdirSync(home.path("credentials", name), { recursive: true, mode: 0o700 });
  const settings: RemoteSettings = {
    url,
    ...keepSecrets(home, `credentials/${name}`, { ...remote, url, credential }),
    github_api: remote.github_api,
    forge_api: remote.forge_api,
    branches: remote.branches,
    approvers: remote.approvers,
  };
  const fault = await readFault(home, settings);
  if (fault && fault.state !== "retryable") {
    forgetSecrets(home, name);
    throw new WaybillError(fault.code, `${name}: ${fault.message} (${fault.code})`);
  }
  home.save({ ...home.settings, remotes: { ...home.settings.remotes, [name]: settings } });
  return fault ? [`${name} cannot be read just now: ${fault.message}`] : [];
}

export function readFault(home: Home, remote: RemoteSettings): Promise<Reason | undefined> {
  return probeRemote(home, remote).then(
    () => undefined,
    (error) => (error instanceof EffectRefusal ? error.reason : Promise.reject(error)),
  );
}

/** Why the broker could not push to a remote, if anything shows that without a push. */
export async function pushFault(home: Home, remote: RemoteSettings): Promise<string | undefined> {
  const unread = await readFault(home, remote);
  if (unread) return unread.message;
  const access = await pushAccess(remoteOptions(home, remote, home.path("cache")));
  if (access.answer === "allowed") return undefined;
  return `it can be read, but ${access.answer === "denied" ? "takes no push" : "may take no push"}: ${access.cause}`;
}

export function removeRemote(home: Home, name: string): void {
  const { remotes, checkpoints } = home.settings;
  if (!own(remotes, name)) throw new WaybillError("name_unknown", `there is no remote called ${name}`);
  if (checkpoints?.git?.remote === name)
    throw new WaybillError("bad_option", `checkpoints are written to ${name}; change that setting first`);
  home.save({
    ...home.settings,
    remotes: Object.fromEntries(Object.entries(remotes).filter(([each]) => each !== name)),
  });
  forgetSecrets(home, name);
}

function forgetSecrets(home: Home, name: string): void {
  rmSync(home.path("credentials", name), { recursive: true, force: true });
}
