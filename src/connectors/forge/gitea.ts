import { fitTitle } from "../../api/forge.ts";
import { refuseEffect } from "../request.ts";
import { askForge, type ForgeAccess, firstOf, gather, probe, readOne, readPages, unreadable } from "./api.ts";
import type { Forge, ForgeKind, PostedComment } from "./forge.ts";
import { canWriteAtGitea } from "./gitea-writers.ts";
import { readTogether } from "./read-together.ts";
import {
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

/** The most that a Gitea gives by default. */
const PAGE = { limit: 50 };
/** It cannot list by branch, so this many of the open pull requests are searched, and a page of the closed. */
const MAX_SEARCHED = 2000;
const VERDICTS: Record<string, string | undefined> = {
  APPROVED: "APPROVED",
  REQUEST_CHANGES: "CHANGES_REQUESTED",
  COMMENT: "COMMENTED",
};

/** The two that Gitea knows unless it is set up otherwise. */
const DRAFT_PREFIX = /^(?:WIP:|\[WIP\])\s*/i;

function titleAs(title: string, isDraft: boolean): string {
  if (!isDraft) return title.replace(DRAFT_PREFIX, "");
  return DRAFT_PREFIX.test(title) ? title : fitTitle(`WIP: ${title}`, "").title;
}

type RawRepository = { permissions?: { push?: boolean } };
type GiteaReview = RawComment & {
  state: string;
  submitted_at: string;
  dismissed: boolean;
  comments_count: number;
};
type GiteaLineComment = RawComment & { path: string; position: number; original_position: number };

/** Once its branch is deleted, `ref` is the pull request's own, and only `label` has the name. */
const fromPull = (raw: RawPullRequest) => ({ ...toPullRequest(raw), branch: raw.head.label });

function openGitea(access: ForgeAccess): Forge {
  const list = <Raw, T>(path: string, params: object, convert: (page: Raw) => T[]) =>
    readPages(access, path, { ...PAGE, ...params }, convert);

  /** For the lists that give a total and no link to the next page, and that filter a page after cutting it. */
  async function* byTotal<Raw>(path: string): AsyncGenerator<Raw> {
    for (let page = 1, total = 1; (page - 1) * PAGE.limit < total; page++) {
      const answer = await askForge<Raw[] | null>(access, `GET ${path}`, { ...PAGE, page });
      if (!answer.ok) throw unreadable(access, answer);
      total = Math.min(MAX_SEARCHED, Number(answer.headers["x-total-count"] ?? 0));
      yield* answer.data ?? [];
    }
  }

  async function* reviewsOf(number: number): AsyncGenerator<PostedComment> {
    for await (const raw of byTotal<GiteaReview>(`/pulls/${number}/reviews`)) {
      // Any other is a draft, or a request for a review.
      const verdict = VERDICTS[raw.state];
      if (!verdict) continue;
      const review = toComment("review", { ...raw, created_at: raw.submitted_at });
      yield { ...review, verdict: raw.dismissed ? "DISMISSED" : verdict };
      if (raw.comments_count === 0) continue;
      yield* readPages(
        access,
        `/pulls/${number}/reviews/${raw.id}/comments`,
        {},
        (page: GiteaLineComment[]) =>
          page.map((each) => ({
            ...toComment("line", each),
            path: each.path,
            line: each.position || each.original_position || undefined,
          })),
      );
    }
  }

  const forge: Forge = {
    access,
    // It has no limit of its own, and answers no conditional request.
    hourlyBudget: 10_000,
    permissions: [
      { name: "repository: Read and Write", route: "GET " },
      {
        // Gitea lets a reader begin a push, and open a pull request.
        name: "Write, for the token's account under the repository's Collaborators",
        route: "GET ",
        isLackingIn: (repository) => (repository as RawRepository | null)?.permissions?.push === false,
      },
      { name: "repository: Read and Write", route: "POST /pulls" },
      { name: "issue: Read and Write", route: "POST /issues" },
    ],

    issue: (number) => readOne(access, `/issues/${number}`, toIssueOrPull),
    issues: (state) => list("/issues", { state, type: "issues" }, (page: RawIssue[]) => page.map(toIssue)),
    pullRequest: (number) => readOne(access, `/pulls/${number}`, fromPull),
    pullRequests: (state, by) =>
      list("/pulls", { state, ...(by === "updated" && { sort: "recentupdate" }) }, (page: RawPullRequest[]) =>
        page.map(fromPull),
      ),
    async pullRequestsFrom(branch, which) {
      const [open, closed] = await Promise.all([
        firstOf(forge.pullRequests("open", "created"), MAX_SEARCHED),
        which === "open" ? [] : firstOf(forge.pullRequests("closed", "updated"), PAGE.limit),
      ]);
      return [...open, ...closed]
        .filter((pull) => pull.branch === branch && !pull.from_fork)
        .sort((a, b) => b.number - a.number);
    },
    async diff(number) {
      const diff = await readOne(access, `/pulls/${number}.diff`, String, { accept: "text/plain" });
      if (diff === undefined)
        throw refuseEffect("pull_request_missing", `there is no pull request ${number}`);
      return diff;
    },
    comments: (number, since) =>
      gather({
        comments: readPages(
          access,
          `/issues/${number}/comments`,
          since ? { since } : {},
          (page: RawComment[]) => page.map((raw) => toComment("comment", raw)),
        ),
      }),
    reviews: (number) => gather({ reviews: reviewsOf(number) }),
    canWrite: (login) => canWriteAtGitea(access, login),
    checks: (commit) => gather({ statuses: statusesOf(commit) }),
    log: async () => undefined,
    commitOfRun: async () => undefined,
    isProtected: async (branch) =>
      (await readOne(
        access,
        `/branches/${encodeURIComponent(branch)}`,
        (raw: { protected: boolean }) => raw.protected,
      )) === true,
    async mergesByItself(branch) {
      if (!access.read)
        return readTogether(access, `merges ${branch}`, (together) =>
          openGitea(together).mergesByItself(branch),
        );
      // Only the timeline shows it.
      for (const { number } of await forge.pullRequestsFrom(branch, "open")) {
        let isSet = false;
        for await (const { type } of timelineOf(number))
          if (type.endsWith("scheduled_merge")) isSet = type === "pull_scheduled_merge";
        if (isSet) return true;
      }
      return false;
    },

    open: ({ branch, base, title, body, draft }) =>
      askForge(access, "POST /pulls", {
        head: branch,
        base,
        title: draft ? titleAs(title, true) : title,
        body,
      }),
    edit: (number, changes) => askForge(access, `PATCH /pulls/${number}`, changes),
    titleAs,
    comment: (number, body) => askForge(access, `POST /issues/${number}/comments`, { body }),
    merge: (number, { commit, method, title, body }) =>
      askForge(access, `POST /pulls/${number}/merge`, {
        Do: method,
        head_commit_id: commit,
        MergeTitleField: title,
        MergeMessageField: body,
      }),
  };

  /** These two say neither how long they are nor whether there is more, so they are read until a page is empty. */
  async function* untilEmpty<Raw, T>(path: string, convert: (page: Raw) => T[], isWhole = (_: T[]) => false) {
    for (let page = 1; page * PAGE.limit <= MAX_SEARCHED; page++) {
      const items = await firstOf(list(path, { page }, convert), PAGE.limit);
      yield* items;
      if (items.length === 0 || isWhole(items)) return;
    }
  }
  const timelineOf = (number: number) =>
    untilEmpty(`/issues/${number}/timeline`, (page: { type: string }[] | null) => page ?? []);
  const statusesOf = (commit: string) =>
    untilEmpty(
      `/commits/${commit}/status`,
      (page: { statuses: (RawStatus & { status: string })[] | null }) =>
        (page.statuses ?? []).map((raw) => toCheck(raw, raw.status)),
      (items) => items.length < PAGE.limit,
    );
  return forge;
}

/** Gitea, and Forgejo, which has the same API. */
export const GITEA: ForgeKind = {
  name: "Gitea",
  apiAt: (site) => `${site}/api/v1`,
  answersAt: async (access) =>
    typeof (await probe<{ version?: unknown }>(access, "/version"))?.version === "string",
  open: openGitea,
};
