import * as z from "zod/mini";
import { keySchema } from "../protocol/scalars.ts";
import { endpoint } from "./endpoint.ts";
import { effectAnswerSchema, refusalSchema } from "./views.ts";
import { claimTokenSchema } from "./work.ts";

const text = z.string();
const maybeText = z.optional(text);
const flag = z.optional(z.boolean());

const issueSchema = z.object({
  number: z.int(),
  url: text,
  title: text,
  body: text,
  state: z.enum(["open", "closed"]),
  author: text,
  labels: z.array(text),
  assignees: z.array(text),
  created_at: text,
  updated_at: text,
  closed_at: maybeText,
});
export type Issue = z.infer<typeof issueSchema>;

const pullRequestSchema = z.extend(issueSchema, {
  state: z.enum(["open", "closed", "merged"]),
  draft: z.boolean(),
  branch: text,
  /** The tip of `branch`. */
  commit: text,
  base: text,
  base_commit: text,
  /** Its branch is in another repository. */
  from_fork: z.boolean(),
  /** Absent in a list, and while the forge is working it out. */
  mergeable: flag,
  merged_at: maybeText,
  merge_commit: maybeText,
  /** These three may be absent in a list. */
  additions: z.optional(z.int()),
  deletions: z.optional(z.int()),
  changed_files: z.optional(z.int()),
});
export type PullRequest = z.infer<typeof pullRequestSchema>;

const commentSchema = z.object({
  /** Such as `review:7`. No two of one issue or pull request share it. */
  id: text,
  author: text,
  /** Its author is known to be able to write to the repository. Anybody else is a stranger. */
  by_writer: z.boolean(),
  text,
  created_at: text,
  url: maybeText,
  /** Of a review: APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED. */
  verdict: maybeText,
  path: maybeText,
  line: z.optional(z.int()),
});
export type Comment = z.infer<typeof commentSchema>;

const checkSchema = z.object({
  name: text,
  /** In the forge's own word. */
  result: text,
  outcome: z.enum(["pass", "fail", "pending", "skipped", "cancelled"]),
  summary: maybeText,
  url: maybeText,
  /** The run of GitHub Actions that it is a job of, and its own number there. */
  run: z.optional(z.int()),
  job: z.optional(z.int()),
  started_at: maybeText,
  completed_at: maybeText,
  /** Its end, if logs were asked for and the forge has one. */
  log: maybeText,
});
export type Check = z.infer<typeof checkSchema>;

/** What could not be read, a sentence for each. While there is any, the lists beside it are not whole. */
const unread = z.array(text);

const feedbackSchema = z.object({
  decision: z.literal("FEEDBACK"),
  pull_request: z.object({ number: z.int(), url: text, state: text, commit: text }),
  checks: z.array(checkSchema),
  /** A check has failed or was cancelled. */
  failing: z.boolean(),
  /** Only by those who can write to the repository. `strangers` counts the rest. */
  comments: z.array(commentSchema),
  strangers: z.int(),
  unread,
  /** There was more than is shown: `unread` says what. */
  cut: z.boolean(),
});
export type Feedback = z.infer<typeof feedbackSchema>;

/**
 * Which repository is meant, and by what right. A claim's holder gives `key` and `claim_token`. With no ticket,
 * `remote` is enough, and may be left out where the token opens only one.
 */
const scope = { remote: maybeText, key: z.optional(keySchema), claim_token: z.optional(claimTokenSchema) };
export type ForgeScope = z.infer<z.ZodMiniObject<typeof scope>>;

const number = z.int().check(z.gte(1), z.lte(2 ** 31));
const branch = text.check(z.minLength(1), z.maxLength(1024));
/** One pull request: by its number, or the latest from a branch. With neither, that of the key's branch. */
const one = { ...scope, number: z.optional(number), branch: z.optional(branch) };
const listing = {
  ...scope,
  /** By default, 30. */
  limit: z.optional(z.int().check(z.gte(1), z.lte(500))),
  author: maybeText,
  labels: z.optional(z.array(text).check(z.maxLength(20))),
};

/** What both GitHub and Gitea take. */
const LONGEST_TITLE = 255;
const title = text.check(z.regex(/^(?=.*\S).+$/, "expected one line"), z.maxLength(LONGEST_TITLE));
/** GitHub's limit, less room for the broker's mark. */
const body = text.check(z.maxLength(65_000));

export const MERGE_METHODS = ["merge", "squash", "rebase"] as const;
export type MergeMethod = (typeof MERGE_METHODS)[number];

/** What an agent says of each effect. It is the effect's payload. */
export const WORDS = {
  open: z.strictObject({
    title: z.optional(title),
    body: z.optional(body),
    base: z.optional(branch),
    draft: flag,
  }),
  edit: z.strictObject({
    number,
    title: z.optional(title),
    body: z.optional(body),
    base: z.optional(branch),
    /** False marks it as ready for review. It goes with no other change. */
    draft: flag,
  }),
  comment: z.strictObject({ number, body: body.check(z.regex(/\S/, "expected some text")) }),
  merge: z.strictObject({
    number,
    method: z.enum(MERGE_METHODS),
    title: z.optional(title),
    body: z.optional(body),
    /** It is refused unless this is the pull request's head. */
    commit: z.optional(text.check(z.regex(/^[0-9a-f]{40}$/, "expected a commit's whole id"))),
  }),
};

/** Text that seems to hold a secret is then staged for a person, and not refused. */
const write = { ...one, review_secrets: flag };

const found = <Shape extends z.core.$ZodLooseShape>(shape: Shape) =>
  z.union([
    z.object({ decision: z.literal("FOUND"), remote: text, repository: text, ...shape }),
    refusalSchema,
  ]);

/** Issues and pull requests. Reads are POSTs too, since a claim token does not belong in a URL. */
export const FORGE = {
  issues: endpoint(
    "POST /v1/forge/issues/list",
    "List the repository's issues, newest first",
    z.strictObject({ ...listing, state: z.optional(z.enum(["open", "closed", "all"])) }),
    found({ issues: z.array(issueSchema), unread }),
  ),
  issue: endpoint(
    "POST /v1/forge/issues/view",
    "Read an issue",
    z.strictObject({ ...scope, number, comments: flag }),
    found({ issue: issueSchema, comments: z.optional(z.array(commentSchema)), unread }),
  ),
  pullRequests: endpoint(
    "POST /v1/forge/pulls/list",
    "List the repository's pull requests, newest first",
    z.strictObject({
      ...listing,
      state: z.optional(z.enum(["open", "closed", "merged", "all"])),
      branch: z.optional(branch),
      base: z.optional(branch),
    }),
    found({ pull_requests: z.array(pullRequestSchema), unread }),
  ),
  pullRequest: endpoint(
    "POST /v1/forge/pulls/view",
    "Read a pull request",
    z.strictObject({ ...one, comments: flag }),
    found({ pull_request: pullRequestSchema, comments: z.optional(z.array(commentSchema)), unread }),
  ),
  pullRequestDiff: endpoint(
    "POST /v1/forge/pulls/diff",
    "Read a pull request's diff, as the forge gives it",
    z.strictObject(one),
    found({ number: z.int(), diff: text }),
  ),
  checks: endpoint(
    "POST /v1/forge/checks",
    "Read the checks of a pull request, a branch, a commit or a run",
    z.strictObject({
      ...one,
      commit: WORDS.merge.shape.commit,
      run: z.optional(z.int().check(z.gte(1))),
      logs: z.optional(z.enum(["failed", "all"])),
    }),
    found({ commit: text, checks: z.array(checkSchema), unread }),
  ),
  feedback: endpoint(
    "GET /v1/operations/:key/feedback",
    "Read the checks, failing logs and comments of the handoff's pull request",
    z.strictObject({ key: keySchema }),
    z.union([feedbackSchema, refusalSchema]),
  ),
  openPullRequest: endpoint(
    "POST /v1/forge/pulls/open",
    "Propose to open a pull request",
    z.strictObject({ ...scope, review_secrets: flag, branch: one.branch, ...WORDS.open.shape, title }),
    effectAnswerSchema,
  ),
  editPullRequest: endpoint(
    "POST /v1/forge/pulls/edit",
    "Propose to change a pull request's title, body or base, or whether it is a draft",
    z.strictObject({ ...WORDS.edit.shape, ...write }),
    effectAnswerSchema,
  ),
  comment: endpoint(
    "POST /v1/forge/comments",
    "Propose a comment on a pull request or an issue",
    z.strictObject({ ...WORDS.comment.shape, ...write }),
    effectAnswerSchema,
  ),
  mergePullRequest: endpoint(
    "POST /v1/forge/pulls/merge",
    "Propose to merge a pull request",
    z.strictObject({ ...WORDS.merge.shape, ...write }),
    effectAnswerSchema,
  ),
};

/** A first line that is too long for a title is cut at a word, and goes whole into the body. */
export function fitTitle(line: string, body: string): { title: string; body: string } {
  if (line.length <= LONGEST_TITLE) return { title: line, body };
  const start = line.slice(0, LONGEST_TITLE - 1).replace(/ \S{0,40}$|[\ud800-\udbff]$/, "");
  return { title: `${start}…`, body: `${line}\n\n${body}`.trimEnd() };
}
