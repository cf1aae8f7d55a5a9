import { sign } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../protocol/errors.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import type { GitRemoteOptions } from "../git/remote-types.ts";
import { askForge } from "./api.ts";

/** A token must outlast the push that it starts. */
const MARGIN_MS = 5 * MINUTE;
/** A new token may take this long to be known to all of GitHub's servers. */
const SETTLING_MS = 8 * SECOND;

export interface Installation {
  appId: number;
  installationId: number;
  privateKey: string;
  /** The API's base URL. By default, that of the remote's host. */
  api?: string | undefined;
}

type InstallationToken = { token: string; expires_at: string; madeAt: number };

/** Shared by all that use one remote, so that a token is made once an hour. */
const tokens = new Map<string, Promise<InstallationToken>>();

const idOf = (installation: Installation, { url, caFile }: GitRemoteOptions) =>
  JSON.stringify([installation, url, caFile]);

/** A token of the app's installation that is good for the remote's repository alone, as `user:password`. */
export async function appCredential(installation: Installation, remote: GitRemoteOptions): Promise<string> {
  const id = idOf(installation, remote);
  const kept = tokens.get(id);
  try {
    const isGood = kept && Date.parse((await kept).expires_at) - Date.now() > MARGIN_MS;
    // Another caller may have replaced it meanwhile.
    if (!isGood && tokens.get(id) === kept) tokens.set(id, newToken(installation, remote));
    return `x-access-token:${(await tokens.get(id))?.token}`;
  } catch (cause) {
    tokens.delete(id);
    throw new Error(`no token for GitHub App ${installation.appId}: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Whether to ask again after GitHub has answered `status` to work that began at `startedAt`. A new token is waited
 * for. An older one is dropped, since it has only the permissions that the app had when it was made.
 */
export async function afterAppDenial(
  installation: Installation,
  remote: GitRemoteOptions,
  status: number,
  startedAt: number,
): Promise<boolean> {
  const id = idOf(installation, remote);
  const kept = tokens.get(id);
  const madeAt = (await kept?.catch(() => undefined))?.madeAt;
  if (![401, 403, 404].includes(status) || Date.now() - startedAt > 2 * SETTLING_MS) return false;
  // Another caller has dropped it already.
  if (madeAt === undefined) return true;
  if (status !== 403 && Date.now() - madeAt < SETTLING_MS) return sleep(SECOND / 2, true);
  if (status === 404 || madeAt >= startedAt) return false;
  if (tokens.get(id) === kept) tokens.delete(id);
  return true;
}

async function newToken(app: Installation, remote: GitRemoteOptions): Promise<InstallationToken> {
  const { hostname, origin, pathname } = new URL(remote.url);
  const api = app.api ?? (hostname === "github.com" ? "https://api.github.com" : `${origin}/api/v3`);
  const repo = /([^/]*?)(\.git)?\/*$/.exec(pathname)?.[1] ?? "";
  const access = { api, owner: "", repo, remote, isApp: true, token: async () => jwtOf(app) };
  const route = `POST /installations/${app.installationId}/access_tokens`;
  const answer = await askForge<InstallationToken>(access, route, { repositories: [repo] });
  if (answer.ok && answer.data?.token) return { ...answer.data, madeAt: Date.now() };
  throw new Error(answer.ok ? "the answer holds no token" : answer.message);
}

/** GitHub takes one for ten minutes at most. It is dated back, in case GitHub's clock is behind. */
function jwtOf({ appId, privateKey }: Installation): string {
  const iat = Math.floor(Date.now() / SECOND) - 30;
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const signed = `${encode({ alg: "RS256", typ: "JWT" })}.${encode({ iat, exp: iat + 600, iss: appId })}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey.replaceAll("\\n", "\n")).toString("base64url")}`;
}
