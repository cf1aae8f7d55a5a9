import type { Check, Comment, Issue, MergeMethod, PullRequest } from "../../api/forge.ts";
import type { ForgeAccess, ForgeAnswer, Partly } from "./api.ts";

/** A comment as the forge gives it, before anybody has asked who its author is. */
export type PostedComment = Omit<Comment, "by_writer">;

/** The forge does not say whether this one person can write. */
export class UnknownWriter extends Error {}

export interface Permission {
  /** As the forge's settings page has it. */
  name: string;
  /** A request that needs it. A write has no content, so it is turned down either way, and only the status differs. */
  route: string;
  /** For one that shows in the answer, and not in its status. */
  isLackingIn?(answer: unknown): boolean;
}

export interface Shortfall {
  missing: string[];
  /** Those that only a real push would show. */
  untried: string[];
}

export interface PullRequestText {
  title: string;
  body: string;
}

/**
 * One repository at its host. Reads reject with an `EffectRefusal`, and give undefined for what is not there.
 * A write is one request, which is never repeated.
 */
export interface Forge {
  readonly access: ForgeAccess;
  /** How many requests an hour following may make, over all repositories at this API. */
  readonly hourlyBudget: number;
  /** What its token needs. The first is that of seeing the repository at all. */
  readonly permissions: readonly Permission[];
  /** Adds what a push needs and no request can try. `scopes` are the token's, if the forge lists them. */
  pushPermissions?(missing: string[], scopes: string[] | undefined): Shortfall;

  issue(number: number): Promise<(Issue & { isPullRequest: boolean }) | undefined>;
  /** Newest first, and without pull requests. A page is read when the one before it has been used. */
  issues(state: "open" | "closed" | "all"): AsyncIterable<Issue>;
  pullRequest(number: number): Promise<PullRequest | undefined>;
  /** The latest first, by the time that is named. */
  pullRequests(state: "open" | "closed" | "all", by: "created" | "updated"): AsyncIterable<PullRequest>;
  /** From a branch of this repository, and not of a fork. Newest first. With `recent`, closed ones too. */
  pullRequestsFrom(branch: string, which: "open" | "recent"): Promise<PullRequest[]>;
  diff(number: number): Promise<string>;
  /** The conversation of an issue or pull request, oldest first. `since` is a time by the forge's clock. */
  comments(number: number, since?: string): Promise<Partly<PostedComment>>;
  /** The reviews that have been handed in, and their comments on lines. */
  reviews(number: number): Promise<Partly<PostedComment>>;
  /** It may reject with `UnknownWriter`. */
  canWrite(login: string): Promise<boolean>;
  checks(commit: string): Promise<Partly<Check>>;
  /** Undefined for a check that keeps no log here. */
  log(check: Check): Promise<string | undefined>;
  commitOfRun(run: number): Promise<string | undefined>;
  isProtected(branch: string): Promise<boolean>;
  /** Whether an open pull request from this branch is set to merge once its checks pass. */
  mergesByItself(branch: string): Promise<boolean>;

  open(request: PullRequestText & { branch: string; base: string; draft: boolean }): Promise<ForgeAnswer>;
  edit(number: number, changes: Partial<PullRequestText & { base: string }>): Promise<ForgeAnswer>;
  /** A forge has one of these two. Here a draft is known by its title. */
  titleAs?(title: string, isDraft: boolean): string;
  /** Here it is a request of its own, which this gets ready. */
  draftChange?(number: number, isDraft: boolean): Promise<() => Promise<ForgeAnswer>>;
  comment(number: number, body: string): Promise<ForgeAnswer>;
  /** The forge itself refuses it unless `commit` is the head. */
  merge(number: number, how: PullRequestText & { commit: string; method: MergeMethod }): Promise<ForgeAnswer>;
}

/** One file for each. `forges.ts` lists them. */
export interface ForgeKind {
  name: string;
  /** Where its API would be, for a repository whose pages are under this URL. */
  apiAt(site: string): string;
  /** Whether this kind answers there. It rejects if that cannot be told. */
  answersAt(access: ForgeAccess): Promise<boolean>;
  open(access: ForgeAccess): Forge;
}
