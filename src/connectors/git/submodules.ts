// The submodules that a commit's `.gitmodules` names, and which of the broker's remotes they are.
import { posix } from "node:path";
import type { Submodule } from "../../api/submodules.ts";
import { outputOf } from "./git-process.ts";
import type { Repository } from "./repository.ts";

const LARGEST_FILE = 2 ** 20;
const MOST_SUBMODULES = 500;
const SCP_LIKE = /^(?:[^/@]*@)?(\[[^\]]*\]|[^/:]+):(?!\/\/)(.*)$/s;

/** A `.gitmodules` that git cannot read names none. `url` is the repository's own, which relative ones start from. */
export async function readSubmodules(
  repository: Repository,
  commit: string,
  url: string,
): Promise<Submodule[]> {
  const blob = `${commit}:.gitmodules`;
  const [file] = await repository.describe([blob]);
  if (file?.type !== "blob" || file.size > LARGEST_FILE) return [];
  // As a file, since git takes a byte order mark in a file and not in a blob.
  const text = await repository.run(["cat-file", "blob", blob]);
  const args = ["config", "--no-includes", "--null", "--list", "--file", "-"];
  const { code, stdout } = await outputOf(repository.start(args, { answers: [1, 128] }), text);
  const urls = new Map<string, string>();
  for (const entry of code === 0 ? stdout.split("\0") : []) {
    const [, name, written] = /^submodule\.([^\n]+)\.url\n([^\n]+)$/.exec(entry) ?? [];
    if (name && written) urls.set(name, written);
  }
  return [...urls]
    .slice(0, MOST_SUBMODULES)
    .map(([name, written]) => ({ name, written, url: resolveUrl(written, url) }));
}

/** As git does it: each `../` takes one part off the repository's own address. */
export function resolveUrl(written: string, repository: string): string {
  if (!/^\.\.?\//.test(written)) return written;
  const [, start = "", path = repository] =
    /^(\w+:\/\/[^/]*)(.*)$/s.exec(repository) ?? /^([^/]*:)(.*)$/s.exec(repository) ?? [];
  return start.replace(/^(https?:\/\/).*@/i, "$1") + posix.join(path, written);
}

/** `server` is absent for ssh, whose port says nothing of the web server's. */
function locate(url: string): { host: string; server?: string; path: string } {
  const tidy = (path: string) => path.replace(/\/*(\.git)?\/*$/, "").replace(/^\/+/, "");
  const [, host, path = ""] = SCP_LIKE.exec(url) ?? [];
  if (host) return { host: host.toLowerCase(), path: tidy(path) };
  const parsed = URL.parse(url);
  if (!parsed) return { host: "", path: `${url.startsWith("/") ? "" : "./"}${tidy(url)}` };
  const server = /^https?:$/.test(parsed.protocol) ? parsed.host : undefined;
  return { host: parsed.hostname.toLowerCase(), server, path: tidy(parsed.pathname) };
}

/** Hosts serve one repository over https and ssh, with and without `.git`. Two web ports are two servers. */
export function isSameRepository(one: string, other: string): boolean {
  const [a, b] = [locate(one), locate(other)];
  return a.host === b.host && a.path === b.path && (!a.server || !b.server || a.server === b.server);
}

/** Gives each submodule the first of these remotes that is its repository. */
export const withRemotes = (
  submodules: readonly Submodule[],
  remotes: readonly [name: string, url: string][],
) =>
  submodules.map(
    (each): Submodule => ({
      ...each,
      remote: remotes.find(([, url]) => isSameRepository(url, each.url))?.[0],
    }),
  );

/** A repository on the same host as `other`, reached in the same way, so that its credential goes nowhere new. */
export function beside(other: string, url: string): string | undefined {
  const [a, b] = [locate(other), locate(url)];
  const start = (/^\w+:\/\/[^/]+\//.exec(other) ?? /^[^/]+:\/?/.exec(other))?.[0];
  const isSameHost = a.host !== "" && a.host === b.host && (!a.server || !b.server || a.server === b.server);
  return isSameHost && start && /^[\w.~+/-]+$/.test(b.path) ? `${start}${b.path}.git` : undefined;
}
