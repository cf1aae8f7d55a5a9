// Sends a checkout's submodules to the broker.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pushOf } from "../api/brief.ts";
import { type Submodule, submodulesIn, submoduleUrl } from "../api/submodules.ts";
import type { Brief } from "../api/views.ts";
import { distinct } from "../protocol/values.ts";
import { type GitFolders, gitFoldersOf, gitUrl, link, linksIn, unlink } from "./broker-link.ts";
import { GitConfig } from "./git-config.ts";
import { initRepository } from "./init-repository.ts";
import { Transport } from "./transport.ts";

/** All that the base names. Those that this token may fetch have a `remote`. */
export async function listSubmodules(url: string, token: string): Promise<Submodule[]> {
  const answer = await new Transport(url, token).json({ method: "GET", path: "/submodules" });
  return answer.submodules as unknown as Submodule[];
}

const isRelative = ({ written }: Submodule) => /^\.\.?\//.test(written);

/** A name comes from the repository, and must lead neither out of git's folder nor into another submodule's. */
export function isSafeName(name: string, others: readonly string[]): boolean {
  const isInside = (other: string) => name.toLowerCase().startsWith(`${other.toLowerCase()}/`);
  return !/(^|[/\\])\.{0,2}([/\\]|$)/.test(name) && !others.some(isInside);
}

/**
 * Git clones a submodule without its superproject's settings, and would show an address with a token in it to
 * every user of the machine. So each gets its git folder ahead of time, which `git submodule update` then fills.
 */
export async function linkSubmodules(top: GitConfig, { own }: GitFolders, url: string, token: string) {
  const all = await listSubmodules(url, token);
  const names = all.map(({ name }) => name);
  for (const submodule of all) {
    const { name, written, remote } = submodule;
    if (remote === undefined || !isSafeName(name, names)) continue;
    const dir = join(own, "modules", name);
    if (!existsSync(join(dir, "HEAD"))) await initRepository(own, "--bare", "--", dir);
    const config = await GitConfig.open(dir, { isGitFolder: true });
    for (const earlier of linksIn(config)) await unlink(config, earlier);
    const origin = config.get(["remote", "origin"], "url");
    if (origin === undefined) {
      await config.set(["core"], { bare: "false" });
      await config.set(["remote", "origin"], {
        url: submodule.url,
        fetch: "+refs/heads/*:refs/remotes/origin/*",
      });
    }
    link(config, url, token);
    // Git takes a relative address to start from the broker's.
    const fromBroker = isRelative(submodule) ? new URL(written, `${url}/`).href : undefined;
    const spellings = distinct([submodule.url, origin, fromBroker].flatMap((each) => each ?? []));
    const rewrites = spellings.filter((each) => !url.startsWith(each));
    config.add(
      ["url", submoduleUrl(url, remote)],
      ...rewrites.map((each): [string, string] => ["insteadOf", each]),
    );
    await config.save(join(dir, "config"));
    // As `git submodule init` would, but with the upstream's address, which outlasts the claim.
    if (top.get(["submodule", name], "url") === undefined)
      top.add(["submodule", name], ["url", submodule.url]);
    if (!top.all(["http", url], "waybillSubmodule").includes(name))
      top.add(["http", url], ["waybillSubmodule", name]);
  }
}

/** For a claim that is checked out here, and whose sender may have included a submodule since. */
export async function relinkSubmodules(
  broker: string,
  dir: string,
  brief: Brief,
  token: string,
): Promise<void> {
  const params = pushOf(brief)?.params;
  if (!params || submodulesIn(params).length === 0) return;
  const url = gitUrl(broker, brief.key, String(params.remote));
  const [config, folders] = await Promise.all([GitConfig.open(dir), gitFoldersOf(dir)]);
  if (!linksIn(config).includes(url)) return;
  await linkSubmodules(config, folders, url, token);
  await config.save(join(folders.common, "config"));
}

/** The reverse. What was fetched stays. */
export async function unlinkSubmodules(top: GitConfig, { own }: GitFolders, url: string): Promise<void> {
  for (const name of top.all(["http", url], "waybillSubmodule")) {
    const dir = join(own, "modules", name);
    if (isSafeName(name, []) && existsSync(join(dir, "HEAD")))
      await unlink(await GitConfig.open(dir, { isGitFolder: true }), url);
  }
}
