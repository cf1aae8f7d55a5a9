import { rmSync } from "node:fs";
import { afterAppDenial, appCredential } from "../../connectors/forge/app-token.ts";
import type { ForgeRemote } from "../../connectors/forge/forges.ts";
import type { ConfiguredRemote } from "../../connectors/git/connector.ts";
import { DEFAULT_GIT_LIMITS } from "../../connectors/git/limits.ts";
import { openGitRemote } from "../../connectors/git/remote.ts";
import type { GitRemote, GitRemoteOptions } from "../../connectors/git/remote-types.ts";
import { builtinCrypto } from "../../node/crypto.ts";
import { parseDuration } from "../../protocol/time.ts";
import { own } from "../../protocol/values.ts";
import type { Log } from "../log.ts";
import type { Home } from "./home.ts";
import type { RemoteSettings } from "./settings.ts";

/** How to reach a remote, by the home's settings. */
export function remoteOptions(home: Home, remote: RemoteSettings, cacheDir: string): GitRemoteOptions {
  const { limits = {} } = home.settings;
  const inHome = (file: string | undefined) => file && home.path(file);
  const options: GitRemoteOptions = {
    url: remote.url,
    sshKeyFile: inHome(remote.ssh_key_file),
    knownHostsFile: inHome(remote.known_hosts_file),
    caFile: inHome(remote.ca_file),
    cacheDir,
    limits: {
      ...DEFAULT_GIT_LIMITS,
      packBytes: limits.pack_bytes ?? DEFAULT_GIT_LIMITS.packBytes,
      expandedBytes: limits.expanded_bytes ?? DEFAULT_GIT_LIMITS.expandedBytes,
      commits: limits.commits ?? DEFAULT_GIT_LIMITS.commits,
      paths: limits.paths ?? DEFAULT_GIT_LIMITS.paths,
      timeoutMs: parseDuration(limits.upstream_timeout ?? "") ?? DEFAULT_GIT_LIMITS.timeoutMs,
    },
  };
  return { ...options, ...loginOf(home, remote, options) };
}

function loginOf(
  home: Home,
  remote: RemoteSettings,
  options: GitRemoteOptions,
): Pick<GitRemoteOptions, "credential" | "afterDenial"> {
  const { credential_file, github_app: app, github_api: api } = remote;
  if (!app)
    return credential_file === undefined ? {} : { credential: async () => home.secret(credential_file) };
  const { app_id: appId, installation_id: installationId, key_file } = app;
  const installation = () => ({ appId, installationId, api, privateKey: home.secret(key_file) });
  return {
    credential: async () => appCredential(installation(), options),
    afterDenial: async (status, startedAt) => afterAppDenial(installation(), options, status, startedAt),
  };
}

/** What is needed to find a remote's forge. Undefined for a remote that is unknown, or has no token. */
export function forgeRemote(home: Home, name: string): ForgeRemote | undefined {
  const settings = own(home.settings.remotes, name);
  return settings && forgeRemoteOf(home, settings);
}

export function forgeRemoteOf(home: Home, settings: RemoteSettings): ForgeRemote | undefined {
  const remote = remoteOptions(home, settings, home.path("cache"));
  const { credential } = remote;
  return (
    credential && {
      remote,
      githubApi: settings.github_api,
      forgeApi: settings.forge_api,
      token: async () => (await credential()).replace(/^[^:]*:/, ""),
    }
  );
}

/** Keeps a connection and a mirror for each remote that is used, following the settings as they change. */
export class RemotePool {
  readonly #home: Home;
  readonly #log: Log;
  readonly #open = new Map<string, GitRemote>();
  /** By name. Work that is under way may still use an earlier one. */
  readonly #latest = new Map<string, GitRemote>();

  constructor(home: Home, log: Log) {
    this.#home = home;
    this.#log = log;
  }

  readonly get = (name: string): ConfiguredRemote | undefined => {
    const { remotes, limits } = this.#home.settings;
    const remote = own(remotes, name);
    if (!remote) return void this.#latest.get(name)?.hangUp();
    const { branches, approvers, scan_for_secrets: scanForSecrets, ...access } = remote;
    const id = builtinCrypto.sha256(JSON.stringify([name, access, limits])).slice(0, 16);
    // A change of limits or credentials keeps the mirror.
    const cache = builtinCrypto.sha256(JSON.stringify([name, remote.url])).slice(0, 16);
    const git =
      this.#open.get(id) ??
      openGitRemote({
        ...remoteOptions(this.#home, remote, this.#home.path("cache", cache)),
        log: this.#logFor(name),
      });
    this.#open.set(id, git);
    if (this.#latest.get(name) !== git) this.#latest.get(name)?.hangUp();
    this.#latest.set(name, git);
    return { git, branches, approvers, scanForSecrets };
  };

  #logFor(remote: string): Log {
    return {
      info: (fields, message) => this.#log.info({ remote, ...fields }, message),
      error: (fields, message) => this.#log.error({ remote, ...fields }, message),
    };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.values()].map((git) => git.close()));
  }
}

/** Reads a remote once, to try its address and credential. */
export async function probeRemote(
  home: Home,
  remote: RemoteSettings,
): Promise<{ defaultBranch: string | null }> {
  const cacheDir = home.path("cache", `probe-${process.pid}`);
  const git = openGitRemote(remoteOptions(home, remote, cacheDir));
  try {
    return await git.probe();
  } finally {
    await git.close();
    rmSync(cacheDir, { recursive: true, force: true });
  }
}
