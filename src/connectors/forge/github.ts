import { messageOf } from "../../protocol/errors.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import { exchange } from "../exchange.ts";
import type { Route } from "../outbound/connections.ts";
import { type HttpAnswer, pause, pauseLeft, textOf } from "../outbound/request.ts";
import { refuseEffect } from "../request.ts";

const TIMEOUT_MS = 20 * SECOND;
/** A job's log comes whole. */
const MAX_BODY_BYTES = 64 * 2 ** 20;
const HEADERS = {
  accept: "application/vnd.github.v3+json",
  "content-type": "application/json",
  "user-agent": "waybill",
};
const MOVED = "the API redirects; correct the remote's URL or its github_api";

/** A remote as GitHub's API knows it. */
export interface GitHubAccess {
  api: string;
  owner: string;
  repo: string;
  token(): Promise<string>;
  remote?: Route["remote"];
  /** The token is an app's JWT. */
  isApp?: boolean;
}

export type GitHubAnswer<T> =
  | { ok: true; data: T }
  /** With no status there was no answer, and the request may have arrived unless `wasSent` is false. */
  | { ok: false; status: number | undefined; message: string; wasSent: boolean; retryAfterMs?: number };

/**
 * One call, never repeated, and not made at all while a rate limit lasts. Its path is below the repository's,
 * unless an app makes it as itself.
 */
export async function askGitHub<T>(
  access: GitHubAccess,
  route: string,
  params = {},
): Promise<GitHubAnswer<T>> {
  const { api, owner, repo, remote, isApp } = access;
  const token = await access.token().catch((error) => {
    throw refuseEffect("broker_credentials_missing", messageOf(error));
  });
  const [method = "", path] = route.split(" ");
  const place = api.replace(/\/+$/, "") + (isApp ? "/app" : `/repos/${owner}/${repo}`);
  const headers = { ...HEADERS, authorization: `${isApp ? "bearer" : "token"} ${token}` };
  const content =
    method === "GET"
      ? { url: `${place}${path}?${new URLSearchParams(params)}` }
      : { url: place + path, body: JSON.stringify(params) };
  // A read may be led to a renamed repository, or to where a log is stored.
  const answer = await exchange(
    { method, ...content, headers, remote, place, timeoutMs: TIMEOUT_MS, follows: "any origin" },
    (answer) => textOf(answer, MAX_BODY_BYTES),
  );
  const { status, retryAfterMs } = answer;
  if (status === undefined) {
    const { cause: message, mayHaveArrived: wasSent } = answer;
    return { ok: false, status, message, wasSent, retryAfterMs: wasSent ? undefined : retryAfterMs };
  }
  const data = jsonOrText(answer.body);
  if (status < 300) return { ok: true, data };
  const said = [data?.message ?? `HTTP ${status}`, JSON.stringify(data?.errors)].filter(Boolean).join(": ");
  const message =
    status < 400 ? MOVED : said.replaceAll(token, "(the credential)").slice(0, 500).toWellFormed();
  if (status !== 403 && status !== 429) return { ok: false, status, message, wasSent: true };
  if (!retryAfterMs) pause(place, pauseFor(answer.headers, status === 429 || /rate limit/i.test(message)));
  return { ok: false, status, message, wasSent: true, retryAfterMs: pauseLeft(place) };
}

/** GitHub's rule where it gives no `retry-after`: the reset of a spent allowance, else at least a minute. */
function pauseFor(headers: HttpAnswer["headers"], isLimited: boolean): number {
  if (headers["x-ratelimit-remaining"] !== "0") return isLimited ? MINUTE : 0;
  return Math.max(SECOND, Number(headers["x-ratelimit-reset"]) * SECOND - Date.now());
}

function jsonOrText(body: string) {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

export async function readGitHub<T>(access: GitHubAccess, path: string, params: object = {}): Promise<T> {
  const answer = await askGitHub<T>(access, `GET ${path}`, params);
  if (answer.ok) return answer.data;
  throw refuseEffect(
    answer.status === 401 ? "broker_credentials_missing" : "request_failed",
    `GitHub cannot be read: ${answer.message}`,
  );
}

export interface PullRequest {
  number: number;
  html_url: string;
  state: string;
  merged_at: string | null;
  body: string | null;
  head: { sha: string };
}

/** Newest first. */
export function pullRequestsFrom(
  access: GitHubAccess,
  branch: string,
  base?: string,
): Promise<PullRequest[]> {
  return readGitHub(access, "/pulls", {
    head: `${access.owner}:${branch}`,
    ...(base && { base }),
    state: "all",
    per_page: 100,
  });
}
