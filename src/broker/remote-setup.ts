import { mkdirSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { EffectRefusal } from "../connectors/connector.ts";
import { assertGitVersion } from "../connectors/git/remote.ts";
import { writeDurably } from "../node/files.ts";
import { WaybillError } from "../protocol/errors.ts";
import { nameSchema } from "../protocol/scalars.ts";
import { parseWith } from "../protocol/schema.ts";
import { own } from "../protocol/values.ts";
import type { Home } from "./home.ts";
import { probeRemote } from "./remotes.ts";
import type { RemoteSettings } from "./settings.ts";

export interface NewRemote extends Pick<RemoteSettings, "url" | "branches" | "approvers"> {
  name: string;
  /** A token or `user:password` for http(s), and a private key for ssh. */
  credential?: string | undefined;
  knownHosts?: string | undefined;
  ca?: string | undefined;
}

/** By git's rule: with no scheme, a colon before the first slash means ssh. */
export function transportOf(url: string): "http" | "ssh" | "path" | "other" {
  if (/^https?:\/\//i.test(url)) return "http";
  if (/^[a-z][\w+.-]*:\/\//i.test(url)) return /^ssh:/i.test(url) ? "ssh" : "other";
  return /^[^/]+:/.test(url) ? "ssh" : "path";
}

/** A password in a URL would show in settings and messages, so it becomes the remote's credential. */
function locate({ url, credential }: NewRemote): { url: string; credential: string | undefined } {
  const transport = transportOf(url);
  if (transport === "path") return { url: resolve(url), credential: undefined };
  if (transport !== "http") return { url, credential: transport === "ssh" ? credential : undefined };
  const parsed = URL.parse(url);
  if (!parsed) throw new WaybillError("bad_option", "a remote's address is not a valid URL");
  const [user, password] = [parsed.username, parsed.password].map(decodeURIComponent);
  parsed.username = "";
  parsed.password = "";
  return {
    url: parsed.href,
    credential: credential ?? (password ? `${user}:${password}` : user || undefined),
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
  await assertGitVersion();
  const { url, credential } = locate(remote);
  if (credential?.trim() === "") throw new WaybillError("bad_option", `the credential for ${name} is empty`);

  mkdirSync(home.path("credentials", name), { recursive: true, mode: 0o700 });
  const keep = (file: string, content: string | undefined) => {
    if (content === undefined) return undefined;
    // OpenSSH takes a key only with Unix line ends and a final one.
    writeDurably(home.path("credentials", name, file), `${content.trim().replaceAll("\r\n", "\n")}\n`, {
      replace: true,
    });
    return `credentials/${name}/${file}`;
  };
  const isSsh = transportOf(url) === "ssh";
  const settings: RemoteSettings = {
    url,
    credential_file: keep("token", isSsh ? undefined : credential),
    ssh_key_file: keep("ssh_key", isSsh ? credential : undefined),
    known_hosts_file: keep("known_hosts", remote.knownHosts),
    ca_file: keep("ca.pem", remote.ca),
    branches: remote.branches,
    approvers: remote.approvers,
  };
  const fault = await probeRemote(home, settings).then(
    () => undefined,
    (error) => (error instanceof EffectRefusal ? error.reason : Promise.reject(error)),
  );
  if (fault && fault.state !== "retryable") {
    forgetSecrets(home, name);
    throw new WaybillError(fault.code, `${name}: ${fault.message} (${fault.code})`);
  }
  home.save({ ...home.settings, remotes: { ...home.settings.remotes, [name]: settings } });
  return fault ? [`${name} cannot be read just now: ${fault.message}`] : [];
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
