// The fields of gh's --json, made from what the broker gives.
import type { Check, Comment, Issue, PullRequest } from "../../api/forge.ts";
import { BUCKETS, hasFailed, mergeableOf } from "../../api/forge-wording.ts";
import type { Fields } from "./printing.ts";

export interface IssueFacts<Item = Issue> {
  item: Item;
  comments?: readonly Comment[] | undefined;
}

export interface PullRequestFacts extends IssueFacts<PullRequest> {
  checks?: readonly Check[] | undefined;
  diff?: string | undefined;
}

export const NEEDS_COMMENTS = ["comments", "reviews", "latestReviews", "reviewDecision"];

const remarkOf = ({ id, author, by_writer, text }: Comment) => ({
  id,
  author: { login: author },
  authorAssociation: by_writer ? "COLLABORATOR" : "NONE",
  body: text,
});

const reviewOf = (review: Comment) => ({
  ...remarkOf(review),
  state: review.verdict,
  submittedAt: review.created_at,
});

/** Each reviewer's last verdict. A mere comment leaves the one before it standing. */
function latestReviews(comments: readonly Comment[] = []): Comment[] {
  const verdicts = comments.filter(({ verdict }) => verdict && verdict !== "COMMENTED");
  return [...new Map(verdicts.map((review) => [review.author, review])).values()];
}

export const ISSUE_FIELDS: Fields<IssueFacts<Issue | PullRequest>> = {
  number: ({ item }) => item.number,
  title: ({ item }) => item.title,
  body: ({ item }) => item.body,
  state: ({ item }) => item.state.toUpperCase(),
  url: ({ item }) => item.url,
  author: ({ item }) => ({ login: item.author }),
  labels: ({ item }) => item.labels.map((name) => ({ name })),
  assignees: ({ item }) => item.assignees.map((login) => ({ login })),
  createdAt: ({ item }) => item.created_at,
  updatedAt: ({ item }) => item.updated_at,
  closed: ({ item }) => item.state !== "open",
  closedAt: ({ item }) => item.closed_at,
  // Comments on lines are here too, since gh has them only through `gh api`.
  comments: ({ comments = [] }) =>
    comments
      .filter(({ verdict }) => !verdict)
      .map((each) => ({
        ...remarkOf(each),
        createdAt: each.created_at,
        url: each.url,
        path: each.path,
        line: each.line,
      })),
};

export const PULL_REQUEST_FIELDS: Fields<PullRequestFacts> = {
  ...ISSUE_FIELDS,
  isDraft: ({ item }) => item.draft,
  headRefName: ({ item }) => item.branch,
  headRefOid: ({ item }) => item.commit,
  baseRefName: ({ item }) => item.base,
  baseRefOid: ({ item }) => item.base_commit,
  isCrossRepository: ({ item }) => item.from_fork,
  mergeable: ({ item }) => mergeableOf(item),
  // Whether protection would let it merge cannot be read with a narrow token.
  mergeStateStatus: ({ item }) =>
    mergeableOf(item) === "CONFLICTING" ? "DIRTY" : item.draft ? "DRAFT" : "UNKNOWN",
  mergedAt: ({ item }) => item.merged_at,
  mergeCommit: ({ item }) => item.merge_commit && { oid: item.merge_commit },
  additions: ({ item }) => item.additions,
  deletions: ({ item }) => item.deletions,
  changedFiles: ({ item }) => item.changed_files,
  files: ({ diff = "" }) => filesIn(diff),
  reviews: ({ comments = [] }) => comments.filter(({ verdict }) => verdict).map(reviewOf),
  latestReviews: ({ comments }) => latestReviews(comments).map(reviewOf),
  reviewDecision({ comments }) {
    const verdicts = latestReviews(comments).flatMap(({ by_writer, verdict }) =>
      by_writer ? [verdict] : [],
    );
    return ["CHANGES_REQUESTED", "APPROVED"].find((verdict) => verdicts.includes(verdict)) ?? "";
  },
  statusCheckRollup: ({ checks = [] }) =>
    checks.map((check) => {
      const { status, conclusion } = progressOf([check]);
      const ends = { startedAt: check.started_at ?? null, completedAt: check.completed_at ?? null };
      const state = { status: status.toUpperCase(), conclusion: conclusion.toUpperCase() };
      return { __typename: "CheckRun", name: check.name, ...state, detailsUrl: check.url ?? "", ...ends };
    }),
};

export const CHECK_FIELDS: Fields<Check> = {
  name: ({ name }) => name,
  state: ({ result }) => result.toUpperCase(),
  bucket: ({ outcome }) => BUCKETS[outcome],
  description: ({ summary }) => summary ?? "",
  link: ({ url }) => url ?? "",
  startedAt: ({ started_at }) => started_at,
  completedAt: ({ completed_at }) => completed_at,
};

/** The checks of one run, or those of a commit that belong to none. */
export interface CiRunFacts {
  commit: string;
  branch: string | undefined;
  checks: readonly Check[];
}

export function progressOf(checks: readonly Check[]): { status: string; conclusion: string } {
  const has = (wanted: Check["outcome"]) => checks.some(({ outcome }) => outcome === wanted);
  if (has("pending") || checks.length === 0) return { status: "in_progress", conclusion: "" };
  const unfailed = has("pass") ? "success" : "skipped";
  return {
    status: "completed",
    conclusion: has("fail") ? "failure" : has("cancelled") ? "cancelled" : unfailed,
  };
}

const nameOf = ({ checks }: CiRunFacts) => checks.map(({ name }) => name).join(", ");

export const RUN_FIELDS: Fields<CiRunFacts> = {
  databaseId: ({ checks }) =>
    checks.every(({ run }) => run === checks[0]?.run) ? checks[0]?.run : undefined,
  name: nameOf,
  displayTitle: nameOf,
  status: ({ checks }) => progressOf(checks).status,
  conclusion: ({ checks }) => progressOf(checks).conclusion,
  headSha: ({ commit }) => commit,
  headBranch: ({ branch }) => branch,
  url: ({ checks }) => (checks.find(hasFailed) ?? checks[0])?.url?.replace(/\/job\/\d+$/, ""),
  createdAt: ({ checks }) => checks.flatMap(({ started_at }) => started_at ?? []).sort()[0],
  jobs: ({ checks }) =>
    checks.map((job) => ({
      databaseId: job.job ?? null,
      name: job.name,
      ...progressOf([job]),
      url: job.url ?? "",
    })),
};

/** Inside a hunk every line starts with a space, a plus, a minus or a backslash, so none passes for a heading. */
export function filesIn(diff: string): { path: string; additions: number; deletions: number }[] {
  return diff
    .split(/(?:^|\n)diff --git /)
    .slice(1)
    .map((section) => {
      const [heading = "", ...hunks] = section.split("\n@@ ");
      const count = (sign: string) => hunks.join("\n").split(`\n${sign}`).length - 1;
      const ends = heading.split("\n", 1)[0] ?? "";
      const renamed = /\n(?:rename|copy) to ([^\n]*)/.exec(heading)?.[1];
      // Without a rename both names are the same, so the second begins in the middle.
      const path = renamed ? unquoted(renamed) : unquoted(ends.slice((ends.length + 1) / 2)).slice(2);
      return { path, additions: count("+"), deletions: count("-") };
    });
}

/** Git quotes an unusual name as C would, byte by byte. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  const letters: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };
  const bytes = Buffer.from(name.slice(1, -1))
    .toString("latin1")
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (letters[code] ?? code),
    );
  return Buffer.from(bytes, "latin1").toString();
}
