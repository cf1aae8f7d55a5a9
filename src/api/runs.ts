import * as z from "zod/mini";
import { sha256Schema } from "../protocol/scalars.ts";
import { endpoint } from "./endpoint.ts";
import { answerSchema, recordedSchema, refusalSchema } from "./views.ts";

/** The git remote for work with no ticket. */
export const repositoryUrl = (brokerUrl: string, remote: string) =>
  `${brokerUrl.replace(/\/+$/, "")}/repos/${encodeURIComponent(remote)}`;

/** A run token stands in for an agent in one repository. Its maker keeps it, and the broker gets only its digest. */
export const RUNS = {
  openRun: endpoint(
    "POST /v1/runs",
    "Let a token act as a grant's agent, in that grant's repository only",
    z.strictObject({
      grant: z.string().check(z.maxLength(200)),
      token_sha256: sha256Schema,
      /** By default it lasts as long as the grant. */
      lifetime_seconds: z.optional(z.int().check(z.gte(1), z.lte(10 ** 10))),
    }),
    z.union([z.extend(recordedSchema, { remote: z.string() }), refusalSchema]),
  ),
  closeRun: endpoint(
    "POST /v1/runs/close",
    "End a run token",
    z.strictObject({ token_sha256: sha256Schema }),
    answerSchema,
  ),
};

/** All that a run token may ask of the API. None of it changes a right, or gives a token that outlasts the run. */
export const OPEN_TO_RUNS = [
  "whoami",
  "grants",
  "inbox",
  "status",
  "show",
  "file",
  "feedback",
  "issues",
  "issue",
  "pullRequests",
  "pullRequest",
  "pullRequestDiff",
  "checks",
  "openPullRequest",
  "editPullRequest",
  "comment",
  "mergePullRequest",
  "tools",
  "call",
  "wait",
  "ask",
  "report",
  "complete",
  "closeRun",
] as const;
