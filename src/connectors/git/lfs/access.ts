// Where an upstream's LFS server is, and what may be said to each host that it names.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as z from "zod/mini";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { sshEnvironment } from "../upstream/binary-upstream.ts";
import { type HttpCredential, readCredential } from "../upstream/http-credential.ts";
import { transportOf } from "../upstream/push-access.ts";

export type LfsOperation = "download" | "upload";

/** A request that the upstream asks for. */
export const linkSchema = z.object({
  href: z.string(),
  header: z.nullish(z.record(z.string(), z.string())),
});
export type LfsLink = z.infer<typeof linkSchema>;

export interface LfsAccess {
  url: string;
  headers: Record<string, string>;
  scrub(text: string): string;
}

/** Undici sets these by the request itself. */
const FRAMING_HEADERS = /^(host|connection|content-length|transfer-encoding|expect|keep-alive|upgrade)$/;

const inLowerCase = (headers: LfsLink["header"]) =>
  Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value] as const);

export async function lfsAccess(remote: GitRemoteOptions, operation: LfsOperation): Promise<LfsAccess> {
  const transport = transportOf(remote.url);
  if (transport === "ssh") return askOverSsh(remote, operation);
  if (transport !== "http") throw refuse("lfs_unsupported", "Git LFS needs an http(s) or ssh upstream");
  const { headers, scrub }: HttpCredential = await readCredential(remote);
  const { origin, pathname } = new URL(remote.url);
  return { url: `${origin}${pathname.replace(/(\.git)?\/*$/, "")}.git/info/lfs`, headers, scrub };
}

/**
 * The credential goes to the server that it is for, and to no other. Gitea copies it into its answer as a header
 * for whatever host the answer names, so that copy is left out.
 */
export function follow({ url, headers, scrub }: LfsAccess, { href, header }: LfsLink) {
  const [home, target] = [new URL(url), URL.parse(href)];
  if (!target || ![home.protocol, "https:"].includes(target.protocol))
    throw new Error(`it names an address that is not ${home.protocol === "http:" ? "http(s)" : "https"}`);
  const isHome = target.origin === home.origin;
  if (!isHome && scrub(href) !== href) throw new Error(`it would have the credential sent to ${target.host}`);
  const asked = inLowerCase(header).filter(
    ([name, value]) => !FRAMING_HEADERS.test(name) && scrub(value) === value,
  );
  // A signed address is its own permission, and storage services refuse it beside another.
  const isSigned = target.search !== "" && !inLowerCase(header).some(([name]) => name === "authorization");
  return {
    url: target.href,
    headers: { ...(isHome && !isSigned && headers), ...Object.fromEntries(asked) },
  };
}

function sshAddress(url: string): { host: string; port: string; path: string } {
  const parsed = /^ssh:/i.test(url) ? URL.parse(url) : null;
  const [, host = "", path = ""] = parsed
    ? ["", `${parsed.username && `${parsed.username}@`}${parsed.hostname}`, parsed.pathname]
    : (/^((?:[^@]*@)?(?:\[.*?\]|[^:]*)):(.*)$/.exec(url) ?? []);
  const decoded = parsed ? decodeURIComponent : String;
  return { host: decoded(host).replace(/[[\]]/g, ""), port: parsed?.port ?? "", path: decoded(path) };
}

/** The key stays with ssh. The host answers with an address, and a token that lasts some minutes. */
async function askOverSsh(remote: GitRemoteOptions, operation: LfsOperation): Promise<LfsAccess> {
  const { host, port, path } = sshAddress(remote.url);
  const env: NodeJS.ProcessEnv = { PATH: process.env.PATH, ...sshEnvironment(remote) };
  // Some hosts split the command themselves, and know no quotes.
  const word = /^[\w./~+-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  const args = [...(port ? ["-p", port] : []), "--", host, `git-lfs-authenticate ${word} ${operation}`];
  const { stdout } = await promisify(execFile)(
    "sh",
    ["-c", `exec ${env.GIT_SSH_COMMAND} "$@"`, "ssh", ...args],
    {
      env,
      timeout: remote.limits.timeoutMs,
    },
  ).catch(({ code, stderr }) => {
    // 255 is ssh's own failure, and anything else the command's.
    throw code === 255 || typeof code !== "number"
      ? refuse("remote_unreachable", `cannot reach the upstream: ${stderr || "ssh gave no answer"}`)
      : refuse("lfs_unsupported", `the upstream does not offer Git LFS over ssh: ${stderr}`);
  });
  const link = linkSchema.safeParse(jsonIn(stdout)).data;
  if (!link || !URL.canParse(link.href))
    throw refuse("lfs_unsupported", "the upstream's git-lfs-authenticate names no LFS server");
  const headers = Object.fromEntries(inLowerCase(link.header));
  const token = headers.authorization?.replace(/^\S+ +/, "");
  const scrub = (text: string) => (token ? text.replaceAll(token, "[credential]") : text);
  return { url: link.href.replace(/\/+$/, ""), headers, scrub };
}

/** A parser's error would quote the text, which can hold a token. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
