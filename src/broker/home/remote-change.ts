// Changes remotes in place. A running broker reads the settings and the secrets at each use, so it needs no restart.
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { pushAccess, transportOf } from "../../connectors/git/upstream/push-access.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { own } from "../../protocol/values.ts";
import { checkForge, forgeFault } from "./forge-check.ts";
import type { Home } from "./home.ts";
import {
  assertBranches,
  assertFitting,
  isToken,
  keepSecrets,
  type NewRemote,
  pushFault,
  readFault,
  withUser,
} from "./remote-setup.ts";
import { remoteOptions } from "./remotes.ts";
import { type RemoteSettings, secretFilesOf } from "./settings.ts";

/** What is left out stays as it is. Null gives a list back to the policy. */
export interface RemoteChange extends Omit<NewRemote, "url" | "branches" | "approvers"> {
  branches?: string[] | null | undefined;
  approvers?: string[] | null | undefined;
}

export function requireRemoteSettings(home: Home, name: string): RemoteSettings {
  const remote = own(home.settings.remotes, name);
  if (!remote) throw new WaybillError("name_unknown", `there is no remote called ${name}`);
  return remote;
}

/** The other remotes that log in with the same secret as one of these. */
export function sharersOf(home: Home, names: readonly string[]): string[] {
  const secretOf = (name: string) => {
    const { credential_file, ssh_key_file, github_app } = requireRemoteSettings(home, name);
    return secretIn(home, ssh_key_file ?? github_app?.key_file ?? credential_file)?.replace(/^[^:\n]*:/, "");
  };
  const secrets = names.map(secretOf).filter(Boolean);
  return Object.keys(home.settings.remotes).filter(
    (name) => !names.includes(name) && secrets.includes(secretOf(name)),
  );
}

/** A secret that is lost is one reason to set another. */
function secretIn(home: Home, file: string | undefined): string | undefined {
  try {
    return file && home.secret(file);
  } catch {
    return undefined;
  }
}

/** Tries every change before it makes any, so that a wrong token breaks nothing. Gives warnings. */
export async function changeRemotes(home: Home, changes: readonly RemoteChange[]): Promise<string[]> {
  const trial = `.trial-${process.pid}`;
  const folderOf = (name: string) => `credentials/${name}/${trial}`;
  for (const { name } of changes) requireRemoteSettings(home, name);
  try {
    const tried = await Promise.allSettled(changes.map((each) => tryChange(home, each, folderOf(each.name))));
    const accepted = tried.map((each) => {
      if (each.status === "rejected") throw each.reason;
      return each.value;
    });
    const before = home.settings;
    const remotes = { ...before.remotes };
    for (const { name, settings } of accepted) remotes[name] = adopt(home, settings, folderOf(name));
    home.save({ ...before, remotes });
    const inUse = secretFilesOf(home.settings).map((file) => home.path(file));
    for (const file of secretFilesOf(before).map((file) => home.path(file)))
      if (!inUse.includes(file) && file.startsWith(`${home.path("credentials")}/`))
        rmSync(file, { force: true });
    return accepted.flatMap(({ warning }) => warning ?? []);
  } finally {
    for (const { name } of changes) rmSync(home.path(folderOf(name)), { recursive: true, force: true });
  }
}

type Tried = { name: string; settings: RemoteSettings; warning?: string | undefined };

async function tryChange(home: Home, change: RemoteChange, folder: string): Promise<Tried> {
  const { name, credential, knownHosts, ca, githubApp } = change;
  const api = change.github_api ?? change.forge_api;
  const present = requireRemoteSettings(home, name);
  assertBranches(name, change.branches ?? undefined);
  mkdirSync(home.path(folder), { recursive: true, mode: 0o700 });
  const chosen = <T>(wanted: T | null | undefined, kept: T) =>
    wanted === null ? undefined : (wanted ?? kept);
  const settings: RemoteSettings = {
    ...present,
    ...loginFor(home, present, change, folder),
    ...(api && { github_api: change.github_api, forge_api: change.forge_api }),
    branches: chosen(change.branches, present.branches),
    approvers: chosen(change.approvers, present.approvers),
  };
  if ((credential ?? knownHosts ?? ca ?? githubApp ?? api) === undefined) return { name, settings };
  const unchanged = (cause: string) =>
    new WaybillError(
      "broker_credentials_missing",
      `${name} cannot be reached that way, so no remote was changed: ${cause}`,
    );
  async function atForge() {
    const check = await checkForge(home, settings);
    const fault = forgeFault(settings, check);
    const isTurnedAway = check.fault ? check.fault.code === "broker_credentials_missing" : !check.forge;
    if (fault && isTurnedAway && isOnlyForForge) throw unchanged(fault);
    return { name, settings, warning: fault && `${name}: ${fault}` };
  }
  const isOnlyForForge = transportOf(present.url) === "ssh" && isToken(credential);
  if (isOnlyForForge) return atForge();

  let fault = await pushFault(home, settings);
  const user = /^([^:\n]+):/.exec(secretIn(home, present.credential_file) ?? "")?.[1];
  if (fault && user && credential && withUser(credential, user) !== credential && !settings.github_app) {
    // A host that wanted a user's name beside the old token wants it beside the new one.
    loginFor(home, present, { ...change, credential: withUser(credential, user) }, folder);
    fault = await pushFault(home, settings);
  }
  if (!fault) return atForge();
  if (await isWorse(home, settings, present)) throw unchanged(fault);
  return { name, settings, warning: `${name}: ${fault}` };
}

/** A remote that is down, or was only ever read, is no reason to keep a token that may have leaked. */
async function isWorse(home: Home, next: RemoteSettings, present: RemoteSettings): Promise<boolean> {
  const accessBy = async (remote: RemoteSettings) =>
    (await pushAccess(remoteOptions(home, remote, home.path("cache")))).answer;
  const unread = await readFault(home, next);
  if (unread?.code === "broker_credentials_missing") return true;
  if (!unread) return (await accessBy(present)) === "allowed";
  return (await accessBy(next)) === "denied" || !(await readFault(home, present));
}

/** Writes the change's secrets into the folder, and gives the settings that name them. */
function loginFor(home: Home, present: RemoteSettings, change: RemoteChange, folder: string) {
  const { url, github_app: app } = present;
  const { name, credential } = change;
  const transport = transportOf(url);
  if (credential !== undefined && transport !== "http" && transport !== "ssh")
    throw new WaybillError("bad_option", `${name} is reached with no credential`);
  const isKey = credential?.includes("PRIVATE KEY-----") === true;
  const keptApp = app && isKey ? { app_id: app.app_id, installation_id: app.installation_id } : undefined;
  const githubApp = change.githubApp ?? keptApp;
  const secret = credential ?? (githubApp && secretIn(home, app?.key_file));
  assertFitting({ name, url, githubApp }, secret);
  const kept = keepSecrets(home, folder, { ...change, url, githubApp, credential: secret });
  const replaced =
    transport === "http" && secret ? { github_app: undefined, credential_file: undefined } : {};
  return { ...replaced, ...Object.fromEntries(Object.entries(kept).filter(([, value]) => value)) };
}

/** Moves the secrets that were tried into their places, each in one step. */
function adopt(home: Home, settings: RemoteSettings, folder: string): RemoteSettings {
  const move = <File extends string | undefined>(file: File) => {
    if (!file?.startsWith(`${folder}/`)) return file;
    const place = folder.replace(/[^/]+$/, basename(file));
    renameSync(home.path(file), home.path(place));
    return place;
  };
  const { github_app: app } = settings;
  return {
    ...settings,
    github_app: app && { ...app, key_file: move(app.key_file) },
    credential_file: move(settings.credential_file),
    ssh_key_file: move(settings.ssh_key_file),
    known_hosts_file: move(settings.known_hosts_file),
    ca_file: move(settings.ca_file),
  };
}
