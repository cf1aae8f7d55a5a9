import type { Check } from "../../api/forge.ts";
import { refuseEffect } from "../request.ts";
import {
  askForge,
  type ForgeAccess,
  type ForgeAnswer,
  firstOf,
  gather,
  probe,
  readOne,
  readPages,
} from "./api.ts";
import type { Forge, ForgeKind, PostedComment } from "./forge.ts";
import {
  outcomeOf,
  type RawComment,
  type RawIssue,
  type RawPullRequest,
  type RawStatus,
  toCheck,
  toComment,
  toIssue,
  toIssueOrPull,
  toPullRequest,
} from "./shapes.ts";

export const GITHUB_API = "https://api.github.com";
const PAGE = { per_page: 100 };

const PERMISSIONS = [
  { name: "Metadata: Read-only, for this repository", route: "GET " },
  { name: "Contents: Read and write", route: "POST /git/refs" },
  { name: "Pull requests: Read and write", route: "POST /pulls" },
  { name: "Issues: Read and write", route: "POST /issues" },
  { name: "Commit statuses: Read-only", route: "GET /commits/HEAD/status" },
  { name: "Checks: Read-only", route: "GET /commits/HEAD/check-runs" },
  { name: "Actions: Read-only", route: "GET /actions/runs" },
];

interface RawCheckRun {
  id: number;
  name: string;
  status: string;
  conclusion: string | null;
  html_url: string | null;
  details_url: string | null;
  started_at: string | null;
  completed_at: string | null;
  output?: { summary?: string | null };
  app?: { slug?: string } | null;
}

type RawReview = RawComment & { state: string; submitted_at?: string };
type RawLineComment = RawComment & {
  pull_request_review_id: number | null;
  path: string;
  line?: number | null;
};

function fromCheckRun(raw: RawCheckRun): Check {
  const result = raw.conclusion ?? raw.status;
  const isJob = raw.app?.slug === "github-actions";
  const run = isJob && /\/actions\/runs\/(\d+)/.exec(raw.details_url ?? "")?.[1];
  return {
    name: raw.name,
    result,
    outcome: outcomeOf(result),
    summary: raw.output?.summary || undefined,
    url: raw.html_url ?? undefined,
    run: run ? Number(run) : undefined,
    job: isJob ? raw.id : undefined,
    started_at: raw.started_at ?? undefined,
    completed_at: raw.completed_at ?? undefined,
  };
}

/** For what only GraphQL can do to a pull request. It reports a failure under status 200. */
async function mutate(access: ForgeAccess, mutation: string, id: string): Promise<ForgeAnswer> {
  const query = `mutation($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`;
  const answer = await askForge<{ errors?: { type?: string; message?: string }[] } | undefined>(
    { ...access, api: access.api.replace(/\/v3\/*$/, "") },
    "POST /graphql",
    { query, variables: { id } },
    { isAtRoot: true },
  );
  const error = answer.ok ? answer.data?.errors?.[0] : undefined;
  if (!error) return answer;
  // Any other may have come after the change was made.
  const isDefinite = /^(FORBIDDEN|NOT_FOUND|UNPROCESSABLE|INSUFFICIENT_SCOPES|RATE_LIMITED)$/.test(
    error.type ?? "",
  );
  return {
    ok: false,
    status: isDefinite ? 422 : 502,
    message: String(error.message).slice(0, 500).toWellFormed(),
    wasSent: true,
  };
}

function openGitHub(access: ForgeAccess): Forge {
  const list = <Raw, T>(path: string, params: object, convert: (page: Raw) => T[]) =>
    readPages(access, path, { ...PAGE, ...params }, convert);
  const from = <T>(
    branch: string,
    state: string,
    convert: (raw: RawPullRequest & { auto_merge: unknown }) => T,
  ) =>
    firstOf(
      list("/pulls", { head: `${access.owner}:${branch}`, state }, (page: Parameters<typeof convert>[0][]) =>
        // The owner may have a fork too, and GitHub ignores a `head` that it cannot read.
        page.filter((raw) => raw.head.ref === branch && !toPullRequest(raw).from_fork).map(convert),
      ),
      PAGE.per_page,
    );
  async function* jobsOf(head_sha: string): AsyncGenerator<Check> {
    for await (const { id } of list(
      "/actions/runs",
      { head_sha },
      (page: { workflow_runs: { id: number }[] }) => page.workflow_runs,
    ))
      yield* list(`/actions/runs/${id}/jobs`, {}, (page: { jobs: RawCheckRun[] }) =>
        page.jobs.map((raw) => ({ ...fromCheckRun(raw), run: id, job: raw.id })),
      );
  }
  return {
    access,
    // A fifth of the 5,000 that a token has.
    hourlyBudget: 1000,
    permissions: PERMISSIONS,
    pushPermissions(missing, scopes) {
      if (!scopes) return { missing, untried: ["Workflows: Read and write"] };
      // A classic token has scopes in place of permissions.
      const lacking = [
        missing.length > 0 && !scopes.includes("repo") && "repo",
        !scopes.includes("workflow") && "workflow",
      ];
      const named = lacking.flatMap((scope) => (scope ? [`the scope ${scope}`] : []));
      return { missing: [...(scopes.includes("repo") ? missing : []), ...named], untried: [] };
    },

    issue: (number) => readOne(access, `/issues/${number}`, toIssueOrPull),
    issues: (state) =>
      list("/issues", { state }, (page: RawIssue[]) => page.filter((raw) => !raw.pull_request).map(toIssue)),
    pullRequest: (number) => readOne(access, `/pulls/${number}`, toPullRequest),
    pullRequests: (state, sort) =>
      list("/pulls", { state, sort, direction: "desc" }, (page: RawPullRequest[]) => page.map(toPullRequest)),
    pullRequestsFrom: (branch, which) => from(branch, which === "open" ? "open" : "all", toPullRequest),
    async diff(number) {
      const diff = await readOne(access, `/pulls/${number}`, String, {
        accept: "application/vnd.github.diff",
      });
      if (diff === undefined)
        throw refuseEffect("pull_request_missing", `there is no pull request ${number}`);
      return diff;
    },
    comments: (number, since) =>
      gather({
        comments: list(`/issues/${number}/comments`, since ? { since } : {}, (page: RawComment[]) =>
          page.map((raw) => toComment("comment", raw)),
        ),
      }),
    reviews(number) {
      // The token's own user sees its draft, and the draft's comments.
      const drafts = new Set<number | null>();
      return gather<PostedComment>({
        reviews: list(`/pulls/${number}/reviews`, {}, (page: RawReview[]) =>
          page.flatMap((raw) => {
            if (raw.state !== "PENDING" && raw.submitted_at)
              return { ...toComment("review", { ...raw, created_at: raw.submitted_at }), verdict: raw.state };
            drafts.add(raw.id);
            return [];
          }),
        ),
        "comments on lines": list(`/pulls/${number}/comments`, {}, (page: RawLineComment[]) =>
          page
            .filter((raw) => !drafts.has(raw.pull_request_review_id))
            .map((raw) => ({ ...toComment("line", raw), path: raw.path, line: raw.line ?? undefined })),
        ),
      });
    },
    async canWrite(login) {
      const path = `/collaborators/${encodeURIComponent(login)}/permission`;
      const level = await readOne(access, path, ({ permission }: { permission: string }) => permission);
      return level === "admin" || level === "write";
    },
    async checks(commit) {
      const runs = await gather({
        "check runs": list(`/commits/${commit}/check-runs`, {}, (page: { check_runs: RawCheckRun[] }) =>
          page.check_runs.map(fromCheckRun),
        ),
      });
      const { items, unread } = await gather({
        // A fine-grained token may be refused check runs, and still read the jobs of Actions that most of them are.
        ...(runs.items.length === 0 && runs.unread.length > 0 && { "jobs of Actions": jobsOf(commit) }),
        statuses: list(
          `/commits/${commit}/status`,
          {},
          (page: { statuses: (RawStatus & { state: string })[] }) =>
            page.statuses.map((raw) => toCheck(raw, raw.state)),
        ),
      });
      return { items: [...runs.items, ...items], unread: [...runs.unread, ...unread] };
    },
    log: async ({ job }) =>
      job === undefined
        ? undefined
        : readOne(access, `/actions/jobs/${job}/logs`, String, { accept: "*/*", followsRedirects: true }),
    commitOfRun: (run) =>
      readOne(access, `/actions/runs/${run}`, (raw: { head_sha: string }) => raw.head_sha),
    isProtected: async (branch) =>
      (await readOne(
        access,
        `/branches/${encodeURIComponent(branch)}`,
        (raw: { protected: boolean }) => raw.protected,
      )) === true,
    mergesByItself: async (branch) => (await from(branch, "open", (raw) => raw.auto_merge)).some(Boolean),

    open: ({ branch, ...request }) => askForge(access, "POST /pulls", { head: branch, ...request }),
    edit: (number, changes) => askForge(access, `PATCH /pulls/${number}`, changes),
    async draftChange(number, isDraft) {
      const id = await readOne(access, `/pulls/${number}`, (raw: { node_id: string }) => raw.node_id);
      if (!id) throw refuseEffect("pull_request_missing", `there is no pull request ${number}`);
      return () =>
        mutate(access, isDraft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview", id);
    },
    comment: (number, body) => askForge(access, `POST /issues/${number}/comments`, { body }),
    merge: (number, { commit, method, title, body }) =>
      askForge(access, `PUT /pulls/${number}/merge`, {
        sha: commit,
        merge_method: method,
        ...(method !== "rebase" && { commit_title: title, commit_message: body }),
      }),
  };
}

/** github.com, and GitHub Enterprise. */
export const GITHUB: ForgeKind = {
  name: "GitHub",
  apiAt: (site) => (site === "https://github.com" ? GITHUB_API : `${site}/api/v3`),
  answersAt: async (access) =>
    Object.hasOwn((await probe<object>(access, "/meta")) ?? {}, "verifiable_password_authentication"),
  open: openGitHub,
};
