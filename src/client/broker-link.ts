// The settings with which a repository's git reaches one handoff at the broker.
import { basename, dirname } from "node:path";
import { isLoopback } from "../node/loopback.ts";
import { git } from "./git.ts";
import type { GitConfig } from "./git-config.ts";

export const gitUrl = (broker: string, key: string, remote: string) =>
  `${broker}/git/${encodeURIComponent(key)}/${encodeURIComponent(remote)}.git`;

export const keyIn = (url: string) => decodeURIComponent(basename(dirname(url)));

/** A proxy reads all that is sent over plain HTTP, the claim token too, and its loopback is not this machine's. */
export function mustBypassProxy(url: string): boolean {
  const parsed = URL.parse(url);
  return parsed?.protocol !== "https:" || isLoopback(parsed.hostname);
}

/** They differ in a linked worktree. */
export interface GitFolders {
  own: string;
  common: string;
}

export async function gitFoldersOf(dir: string): Promise<GitFolders> {
  const paths = await git(dir, ["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
  const [own = "", common = ""] = paths.split("\n");
  return { own, common };
}

export const linksIn = (config: GitConfig) =>
  config.subsections("http").filter((url) => config.get(["http", url], "waybill") === "true");

export function link(config: GitConfig, url: string, token: string): void {
  config.add(
    ["http", url],
    ["waybill", "true"],
    ["extraHeader", ""],
    ["extraHeader", `Authorization: Bearer ${token}`],
  );
  config.add(["credential", url], ["helper", ""]);
  // An empty proxy means none, whatever the environment says.
  if (mustBypassProxy(url)) config.add(["http", url], ["proxy", ""]);
}

/** Takes out all that names this address or one under it, with what git-lfs has noted of them. */
export async function unlink(config: GitConfig, url: string): Promise<void> {
  const isUnder = (other = "") => `${other}/`.startsWith(`${url}/`);
  for (const section of ["http", "credential", "url", "lfs"])
    for (const name of config.subsections(section).filter(isUnder)) await config.remove([section, name]);
  for (const name of ["url", "pushurl"])
    if (isUnder(config.get(["lfs"], name))) await config.unset(["lfs"], name);
}
