import type { Feedback } from "../../api/effects.ts";
import { askGitHub, type GitHubAccess, pullRequestsFrom, readGitHub } from "./github.ts";

const PER_PAGE = 100;
const MAX_PAGES = 5;
const MAX_LOGS = 5;
const LOG_TAIL = 16_384;
const FAILED = ["failure", "timed_out", "error"];

interface CheckRun {
  id: number;
  name: string;
  status: string;
  conclusion: string | null;
  output?: { summary?: string | null };
  app?: { slug?: string };
}

interface Comment {
  user: { login: string } | null;
  body: string | null;
  state?: string;
  path?: string;
  line?: number | null;
}

/** The checks, failing logs and comments of a branch's latest pull request. Undefined if it has none. */
export async function readFeedback(access: GitHubAccess, branch: string): Promise<Feedback | undefined> {
  const [pull] = await pullRequestsFrom(access, branch);
  if (!pull) return undefined;
  let isCut = false;
  async function listOf<T>(path: string, member?: string): Promise<T[]> {
    const items: T[] = [];
    for (let page = 1; page <= MAX_PAGES; page++) {
      const data = await readGitHub<T[] | Record<string, T[]>>(access, path, { per_page: PER_PAGE, page });
      items.push(...(Array.isArray(data) ? data : (data[member ?? ""] ?? [])));
      if (items.length < page * PER_PAGE) return items;
    }
    isCut = true;
    return items;
  }

  // One after another, as GitHub asks of its clients.
  const { number, head } = pull;
  const runs = await listOf<CheckRun>(`/commits/${head.sha}/check-runs`, "check_runs");
  const statuses = await listOf<{ context: string; state: string; description: string | null }>(
    `/commits/${head.sha}/status`,
    "statuses",
  );
  const comments: Comment[] = [];
  for (const path of [`/pulls/${number}/reviews`, `/pulls/${number}/comments`, `/issues/${number}/comments`])
    comments.push(...(await listOf<Comment>(path)));

  const checks: Feedback["checks"] = [];
  for (const { id, name, status, conclusion, output, app } of runs) {
    const hasLog =
      FAILED.includes(conclusion ?? "") &&
      app?.slug === "github-actions" &&
      checks.filter(({ log }) => log).length < MAX_LOGS;
    checks.push({
      name,
      result: conclusion ?? status,
      summary: output?.summary ?? undefined,
      log: hasLog ? await logOf(access, id) : undefined,
    });
  }
  return {
    decision: "FEEDBACK",
    pull_request: {
      number,
      url: pull.html_url,
      state: pull.merged_at ? "merged" : pull.state,
      commit: head.sha,
    },
    checks: [
      ...checks,
      ...statuses.map(({ context, state, description }) => ({
        name: context,
        result: state,
        summary: description ?? undefined,
      })),
    ],
    failing:
      checks.some(({ result }) => FAILED.includes(result)) ||
      statuses.some(({ state }) => FAILED.includes(state)),
    comments: comments
      .filter(({ body, state }) => body || (state && state !== "COMMENTED"))
      .map(({ user, body, state, path, line }) => ({
        author: user?.login ?? "",
        text: body ?? "",
        verdict: state,
        path,
        line: line ?? undefined,
      })),
    cut: isCut,
  };
}

/** Its end, which is where a job fails. */
async function logOf(access: GitHubAccess, job: number): Promise<string> {
  const answer = await askGitHub<string>(access, `GET /actions/jobs/${job}/logs`);
  if (!answer.ok) return `(the log cannot be read: ${answer.status ?? "no answer"})`;
  return String(answer.data)
    .replaceAll(await access.token(), "(the credential)")
    .slice(-LOG_TAIL)
    .toWellFormed();
}
