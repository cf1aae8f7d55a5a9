// What GitHub's API and those that copy it have in common.
import type { Check, Issue, PullRequest } from "../../api/forge.ts";
import { own } from "../../protocol/values.ts";
import type { PostedComment } from "./forge.ts";

export type RawUser = { login: string } | null;

export interface RawIssue {
  number: number;
  html_url: string;
  title: string;
  body?: string | null;
  state: string;
  user: RawUser;
  labels: { name: string }[] | null;
  assignees?: { login: string }[] | null;
  created_at: string;
  updated_at: string;
  closed_at: string | null;
  pull_request?: object | null;
}

interface RawEnd {
  ref: string;
  label: string;
  sha: string;
  repo: { id: number } | null;
}

export interface RawPullRequest extends RawIssue {
  draft?: boolean;
  head: RawEnd;
  base: RawEnd;
  mergeable?: boolean | null;
  merged_at: string | null;
  merge_commit_sha?: string | null;
  additions?: number;
  deletions?: number;
  changed_files?: number;
}

export interface RawComment {
  id: number;
  user: RawUser;
  body?: string | null;
  created_at: string;
  html_url: string;
}

/** Throws for a missing time, so an answer of another shape is not taken for an issue. */
const utc = (time: string) => new Date(time).toISOString().replace(".000", "");

export function toIssue(raw: RawIssue): Issue {
  return {
    number: raw.number,
    url: raw.html_url,
    title: raw.title,
    body: raw.body ?? "",
    state: raw.state === "open" ? "open" : "closed",
    author: raw.user?.login ?? "",
    labels: raw.labels?.map(({ name }) => name) ?? [],
    assignees: raw.assignees?.map(({ login }) => login) ?? [],
    created_at: utc(raw.created_at),
    updated_at: utc(raw.updated_at),
    closed_at: raw.closed_at ? utc(raw.closed_at) : undefined,
  };
}

export const toIssueOrPull = (raw: RawIssue) => ({
  ...toIssue(raw),
  isPullRequest: Boolean(raw.pull_request),
});

export function toPullRequest(raw: RawPullRequest): PullRequest {
  const { head, base, merged_at, additions, deletions, changed_files } = raw;
  const issue = toIssue(raw);
  return {
    ...issue,
    state: merged_at ? "merged" : issue.state,
    draft: raw.draft === true,
    branch: head.ref,
    commit: head.sha,
    base: base.ref,
    base_commit: base.sha,
    from_fork: !head.repo || head.repo.id !== base.repo?.id,
    mergeable: raw.mergeable ?? undefined,
    merged_at: merged_at ? utc(merged_at) : undefined,
    // Before the merge, GitHub gives a trial one here.
    merge_commit: (merged_at && raw.merge_commit_sha) || undefined,
    ...{ additions, deletions, changed_files },
  };
}

export function toComment(sort: "comment" | "review" | "line", raw: RawComment): PostedComment {
  return {
    id: `${sort}:${raw.id}`,
    author: raw.user?.login ?? "",
    text: raw.body ?? "",
    created_at: utc(raw.created_at),
    url: raw.html_url || undefined,
  };
}

const OUTCOMES: Record<string, Check["outcome"]> = {
  success: "pass",
  neutral: "skipped",
  skipped: "skipped",
  cancelled: "cancelled",
  stale: "cancelled",
  pending: "pending",
  queued: "pending",
  in_progress: "pending",
  waiting: "pending",
  requested: "pending",
};

/** A word that is not known is no pass. */
export const outcomeOf = (result: string) => own(OUTCOMES, result) ?? "fail";

export interface RawStatus {
  context: string;
  description: string | null;
  target_url: string | null;
}

export function toCheck({ context, description, target_url }: RawStatus, result: string): Check {
  return {
    name: context,
    result,
    outcome: outcomeOf(result),
    summary: description || undefined,
    url: target_url || undefined,
  };
}
