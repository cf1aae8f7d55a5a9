// Which host a stored credential is for, and whether it could push there.
import { devNull } from "node:os";
import { basename } from "node:path";
import { DEFAULT_GIT_LIMITS } from "../../connectors/git/limits.ts";
import { pushAccess } from "../../connectors/git/upstream/push-access.ts";
import { loginIn } from "../../connectors/outbound/request.ts";
import { isLoopback } from "../../node/loopback.ts";
import { PATIENCE_MS, textOf } from "./probes.ts";

export interface StoredLogin {
  /** A host's name, with its port or scheme if those are given. Absent if nothing says. */
  host: string | undefined;
  /** A token, or `user:password`. Absent if it is kept elsewhere. */
  credential: string | undefined;
}

export function loginsInVariable(name: string, credential: string): StoredLogin[] {
  const { GH_HOST, GITLAB_HOST, GITEA_HOST } = process.env;
  const hosts: [RegExp, string | undefined][] = [
    [/^(GH|GITHUB)_|=(gh[pousr]_|github_pat_)/, GH_HOST || "github.com"],
    [/^(GL|GITLAB)_|=glpat-/, GITLAB_HOST || "gitlab.com"],
    [/^(GITEA|FORGEJO)_/, GITEA_HOST],
  ];
  const isOneWord = /^\S+$/.test(credential.trim());
  return [
    {
      host: hosts.find(([sign]) => sign.test(`${name}=${credential}`))?.[1],
      credential: isOneWord ? credential : undefined,
    },
  ];
}

/** None for a file that is not understood, such as a key. */
export function loginsInFile(path: string): StoredLogin[] {
  const text = textOf(path);
  const after = (word: string, part: string) => new RegExp(String.raw`\b${word}\s+(\S+)`).exec(part)?.[1];
  if (basename(path).endsWith("credentials"))
    return (text.match(/\S+/g) ?? []).map((line) => {
      const url = URL.parse(line);
      return { host: url?.origin, credential: url ? loginIn(url).join(":") : undefined };
    });
  if (basename(path) === ".netrc")
    return text
      .split(/(?=\b(?:machine|default)\s)/)
      .filter((entry) => after("password", entry))
      .map((entry) => ({
        host: after("machine", entry),
        credential: `${after("login", entry) ?? ""}:${after("password", entry)}`,
      }));
  if (basename(path) !== "hosts.yml") return [];
  return text.split(/^(?=[^\s#])/m).flatMap((section) => {
    const tokens = section.match(/(?<=\boauth_token: *)\S+/g) ?? [undefined];
    return tokens.map((credential) => ({ host: /^(\S+):\s/.exec(section)?.[1], credential }));
  });
}

function isFor(host: string, upstream: string): boolean {
  const url = URL.parse(upstream);
  if (!url || host.includes("://")) return url?.origin === URL.parse(host)?.origin && url?.origin !== "null";
  const isPrivate = url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url.hostname));
  return isPrivate && [url.host, url.hostname].includes(host.toLowerCase());
}

/** True only if each was tried, and each upstream on its host turned its push away. */
export async function onlyReads(
  logins: readonly StoredLogin[],
  upstreams: readonly string[],
): Promise<boolean> {
  const limits = { ...DEFAULT_GIT_LIMITS, timeoutMs: PATIENCE_MS };
  for (const { host, credential } of logins) {
    const urls = upstreams.filter((upstream) => host && isFor(host, upstream));
    if (!credential || urls.length === 0) return false;
    for (const url of urls) {
      const { answer } = await pushAccess({
        url,
        limits,
        cacheDir: devNull,
        credential: async () => credential,
      });
      if (answer !== "denied") return false;
    }
  }
  return logins.length > 0;
}
