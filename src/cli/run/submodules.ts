// The submodules that a run may fetch.
import type { Submodule } from "../../api/submodules.ts";
import type { Home } from "../../broker/home/home.ts";
import { addRemote, removeRemote } from "../../broker/home/remote-setup.ts";
import { RemotePool } from "../../broker/home/remotes.ts";
import type { RemoteSettings } from "../../broker/home/settings.ts";
import { beside, withRemotes } from "../../connectors/git/submodules.ts";
import { readText } from "../../node/files.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { confirmed, hasTerminal } from "../confirm.ts";
import { tell } from "./notices.ts";

const PROGRESS_MS = 3 * SECOND;

/** As the upstream's default branch has them. The checkout's `.gitmodules` is the agent's to write. */
async function namedUpstream(home: Home, remote: string): Promise<Submodule[]> {
  const pool = new RemotePool(home, { info() {}, error() {} });
  let telling: NodeJS.Timeout | undefined;
  try {
    const git = pool.get(remote)?.git;
    // The first time, this takes as long as a clone does.
    telling = setInterval(() => {
      const progress = git?.mirrorProgress();
      if (progress) tell(`The broker is copying the repository. ${progress}`);
    }, PROGRESS_MS);
    return (await git?.submodules(undefined)) ?? [];
  } finally {
    clearInterval(telling);
    await pool.close();
  }
}

/** Gives a repository on the superproject's host a remote with the same credential. Throws if that cannot read it. */
async function addBeside(home: Home, remote: string, name: string, url: string): Promise<void> {
  const settings = home.settings.remotes[remote] as RemoteSettings;
  const {
    github_app: githubApp,
    github_api,
    ssh_key_file,
    credential_file,
    known_hosts_file,
    ca_file,
  } = settings;
  const secret = githubApp?.key_file ?? ssh_key_file ?? (/^https?:/i.test(url) ? credential_file : undefined);
  const read = (file: string | undefined) => file && readText(home.path(file), "the remote's settings");
  const access = {
    credential: secret && home.secret(secret),
    knownHosts: read(known_hosts_file),
    ca: read(ca_file),
  };
  const [warning] = await addRemote(home, { name, url, githubApp, github_api, ...access });
  if (warning === undefined) return;
  removeRemote(home, name);
  throw new Error(warning);
}

interface SubmoduleConsent {
  yes?: boolean | undefined;
  /** The remotes that the last grant for this repository included. */
  earlier?: readonly string[] | undefined;
}

/** Whoever wrote `.gitmodules` chose these, and the person's credential may reach far more than they mean to share. */
async function mayOpen(urls: readonly string[], consent: SubmoduleConsent): Promise<boolean> {
  if (consent.yes || !hasTerminal()) return consent.yes === true;
  tell("It names these repositories as submodules:", ...urls.map((url) => `  ${url}`));
  return confirmed("Let agents read them too?", consent);
}

/** The names of the remotes that are this repository's submodules, after adding those that its credential can read. */
export async function settleSubmodules(
  home: Home,
  remote: string,
  nameFor: (url: string) => string,
  consent: SubmoduleConsent,
): Promise<string[]> {
  const remoteOf = (submodule: Submodule) =>
    withRemotes(
      [submodule],
      Object.entries(home.settings.remotes).map(([name, { url }]) => [name, url]),
    )[0]?.remote;
  const addressOf = ({ url }: Submodule) => beside(home.settings.remotes[remote]?.url ?? "", url);
  tell("Reading which submodules the repository has.");
  const all = await namedUpstream(home, remote);
  const fresh = all.filter((each) => {
    const name = remoteOf(each);
    return name === undefined ? addressOf(each) !== undefined : !consent.earlier?.includes(name);
  });
  const isAgreed =
    fresh.length === 0 ||
    (await mayOpen(
      fresh.map(({ url }) => url),
      consent,
    ));
  const names: string[] = [];
  for (const submodule of all) {
    if (!isAgreed && fresh.includes(submodule)) {
      const wayOn = "To be asked again, revoke the grant, and run in a terminal or with --yes.";
      tell(`Agents may not fetch the submodule ${submodule.url}. ${wayOn}`);
      continue;
    }
    const url = addressOf(submodule);
    let fault = "it is on another host";
    if (url !== undefined && remoteOf(submodule) === undefined)
      await addBeside(home, remote, nameFor(url), url).catch((error) => (fault = messageOf(error)));
    const name = remoteOf(submodule);
    if (name !== undefined) names.push(name);
    tell(
      name !== undefined
        ? `Agents may fetch the submodule ${submodule.url}, and cannot push to it.`
        : `The broker does not fetch the submodule ${submodule.url}: ${fault}. Add it with waybill remote add, and revoke the grant so that the next run signs a new one.`,
    );
  }
  return distinct(names);
}
