import { messageOf } from "../../protocol/errors.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import { refuseEffect } from "../request.ts";

const TIMEOUT_MS = 20 * SECOND;

/** A remote as GitHub's API knows it. */
export interface GitHubAccess {
  api: string;
  owner: string;
  repo: string;
  token(): Promise<string>;
}

export type GitHubAnswer<T> =
  | { ok: true; data: T }
  /** With no status there was no answer, and the request may have arrived unless `wasSent` is false. */
  | { ok: false; status: number | undefined; message: string; wasSent: boolean; retryAfterMs?: number };

interface Failure {
  status?: number;
  message: string;
  response?: { headers: Record<string, string | undefined> };
  cause?: { code?: string; cause?: { code?: string } };
}

/** GitHub's rule: `retry-after`, else the reset of a spent allowance, else at least a minute. */
function pauseFor({ status, message, response }: Failure): number | undefined {
  const headers = response?.headers ?? {};
  if (status !== 403 && status !== 429) return undefined;
  if (headers["retry-after"]) return Number(headers["retry-after"]) * SECOND;
  if (headers["x-ratelimit-remaining"] === "0")
    return Math.max(SECOND, Number(headers["x-ratelimit-reset"]) * SECOND - Date.now());
  return status === 429 || /rate limit/i.test(message) ? MINUTE : undefined;
}

/** When each repository may next be called, by this process. */
const pausedUntil = new Map<string, number>();

/** One call about the repository, never repeated, and not made at all while a rate limit lasts. */
export async function askGitHub<T>(
  { api, owner, repo, token }: GitHubAccess,
  route: string,
  params: object = {},
): Promise<GitHubAnswer<T>> {
  const place = `${api} ${owner}/${repo}`;
  const retryAfterMs = (pausedUntil.get(place) ?? 0) - Date.now();
  if (retryAfterMs > 0)
    return {
      ok: false,
      status: 429,
      message: "GitHub's rate limit was reached",
      wasSent: false,
      retryAfterMs,
    };
  const auth = await token().catch((error) =>
    Promise.reject(refuseEffect("broker_credentials_missing", messageOf(error))),
  );
  const { Octokit } = await import("@octokit/core");
  const [method, path] = route.split(" ");
  try {
    // A read may follow a renamed repository or a log's link; fetch drops the token at another origin.
    const request = {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      redirect: method === "GET" ? "follow" : "manual",
    } as const;
    const octokit = new Octokit({
      auth,
      baseUrl: api.replace(/\/$/, ""),
      userAgent: "waybill",
      log: { debug() {}, info() {}, warn() {}, error() {} },
    });
    const { status, data } = await octokit.request(`${method} /repos/{owner}/{repo}${path}`, {
      ...params,
      owner,
      repo,
      request,
    });
    return status < 300
      ? { ok: true, data }
      : { ok: false, status, message: "the repository has moved; correct the remote's URL", wasSent: true };
  } catch (error) {
    const failure = error as Failure;
    const pauseMs = pauseFor(failure);
    if (pauseMs) pausedUntil.set(place, Date.now() + pauseMs);
    const wasSent = !["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(
      failure.cause?.cause?.code ?? failure.cause?.code ?? "",
    );
    const message = failure.message.replaceAll(auth, "(the credential)").slice(0, 500).toWellFormed();
    return { ok: false, status: failure.response && failure.status, message, wasSent, retryAfterMs: pauseMs };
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
