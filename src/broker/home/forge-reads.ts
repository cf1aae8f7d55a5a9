// The API's reads of issues and pull requests. None is an effect.
import { GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { ForgeScope, Issue } from "../../api/forge.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import type { Partly } from "../../connectors/forge/api.ts";
import { repositoryOf, requireForge } from "../../connectors/forge/forges.ts";
import { findOpened } from "../../connectors/forge/pull-request.ts";
import { readComments, readFeedback, withLogs } from "../../connectors/forge/reading.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { refuseEffect } from "../../connectors/request.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { findVisible, type Request, refuseFor } from "../context.ts";
import { branchMeant, inScope, numberMeant, pullRequestMeant, type Scope } from "./forge-scope.ts";
import { forgeRemote } from "./remotes.ts";

const MAX_SEARCHED = 1000;

function read<T extends object>(request: Request, input: ForgeScope, work: (scope: Scope) => Promise<T>) {
  return inScope(request, input, async (scope) => ({
    decision: "FOUND" as const,
    remote: scope.remote,
    repository: repositoryOf(scope.forge),
    ...(await work(scope)),
  }));
}

/** The broker filters by itself: a forge's own search takes words that reach other repositories. */
async function search<T extends Omit<Issue, "state">>(
  all: AsyncIterable<T> | T[],
  { limit = 30, author, labels = [] }: Omit<InputOf<"issues">, "state">,
  fits: (item: T) => boolean = () => true,
): Promise<Partly<T>> {
  const isSame = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
  const items: T[] = [];
  let searched = 0;
  for await (const item of all) {
    const isLabelled = labels.every((label) => item.labels.some((each) => isSame(each, label)));
    if (isLabelled && isSame(author ?? item.author, item.author) && fits(item) && items.push(item) === limit)
      break;
    if (++searched === MAX_SEARCHED)
      return { items, unread: [`Only the latest ${MAX_SEARCHED} were searched.`] };
  }
  return { items, unread: [] };
}

async function commentsIf(
  isAsked: boolean | undefined,
  { forge }: Scope,
  number: number,
  withReviews: boolean,
) {
  const found = isAsked ? await readComments(forge, number, { withReviews }) : undefined;
  return { comments: found?.items, unread: found?.unread ?? [] };
}

export const issues = (request: Request, input: InputOf<"issues">): Promise<OutputOf<"issues">> =>
  read(request, input, async ({ forge }) => {
    const { items, unread } = await search(forge.issues(input.state ?? "open"), input);
    return { issues: items, unread };
  });

export const issue = (request: Request, input: InputOf<"issue">): Promise<OutputOf<"issue">> =>
  read(request, input, async (scope) => {
    const found = await scope.forge.issue(input.number);
    if (!found) throw refuseEffect("issue_missing", `there is no issue ${input.number}`);
    const { isPullRequest, ...issue } = found;
    return { issue, ...(await commentsIf(input.comments, scope, input.number, isPullRequest)) };
  });

export const pullRequests = (
  request: Request,
  input: InputOf<"pullRequests">,
): Promise<OutputOf<"pullRequests">> =>
  read(request, input, async (scope) => {
    const { state = "open", branch, base } = input;
    const all =
      branch === undefined
        ? scope.forge.pullRequests(state === "merged" ? "closed" : state, "created")
        : await scope.forge.pullRequestsFrom(
            branchMeant(scope, branch),
            state === "open" ? "open" : "recent",
          );
    const states = { open: ["open"], closed: ["closed", "merged"], merged: ["merged"], all: undefined }[
      state
    ];
    const { items, unread } = await search(
      all,
      input,
      (pull) => (states?.includes(pull.state) ?? true) && (base ?? pull.base) === pull.base,
    );
    return { pull_requests: items, unread };
  });

export const pullRequest = (
  request: Request,
  input: InputOf<"pullRequest">,
): Promise<OutputOf<"pullRequest">> =>
  read(request, input, async (scope) => {
    const pull = await pullRequestMeant(scope, input);
    return { pull_request: pull, ...(await commentsIf(input.comments, scope, pull.number, true)) };
  });

export const pullRequestDiff = (
  request: Request,
  input: InputOf<"pullRequestDiff">,
): Promise<OutputOf<"pullRequestDiff">> =>
  read(request, input, async (scope) => {
    const number = await numberMeant(scope, input);
    return { number, diff: await scope.forge.diff(number) };
  });

async function commitMeant({ broker }: Request, scope: Scope, input: InputOf<"checks">): Promise<string> {
  const { commit, run, number } = input;
  if (commit !== undefined) return commit;
  if (number !== undefined) return (await pullRequestMeant(scope, input)).commit;
  if (run !== undefined) {
    const ofRun = await scope.forge.commitOfRun(run);
    if (ofRun === undefined) throw refuseEffect("params_invalid", `there is no run ${run}`);
    return ofRun;
  }
  const branch = branchMeant(scope, input.branch);
  const tip = (await requireRemote(broker.remotes, scope.remote).tips([branch])).get(branch);
  // A branch that was merged may be gone.
  return tip ?? (await pullRequestMeant(scope, input)).commit;
}

export const checks = (request: Request, input: InputOf<"checks">): Promise<OutputOf<"checks">> =>
  read(request, input, async (scope) => {
    const commit = await commitMeant(request, scope, input);
    const all = await scope.forge.checks(commit);
    const asked = { ...all, items: all.items.filter(({ run }) => (input.run ?? run) === run) };
    const { items, unread } = input.logs ? await withLogs(scope.forge, asked, input.logs) : asked;
    return { commit, checks: items, unread };
  });

/** Only of a pull request that this handoff opened, so it needs no right to the rest of the forge. */
export async function feedback(
  request: Request,
  { key }: InputOf<"feedback">,
): Promise<OutputOf<"feedback">> {
  try {
    const operation = await findVisible(request, key);
    if (!operation) throw new EffectRefusal(unknownOperation(key));
    const none = refuseEffect("pull_request_missing", `${key} has opened no pull request`);
    const opened =
      operation.followed ?? operation.executed?.findLast(({ type }) => type === GITHUB_PULL_REQUEST);
    if (!opened) throw none;
    const { remote = "", branch = "" } = opened.pins;
    const forge = await requireForge(remote, forgeRemote(request.broker.home, remote));
    const number = operation.followed?.link?.number;
    const pull = number
      ? await forge.pullRequest(number)
      : ((await findOpened(forge, opened.pins, opened.memo)) ??
        (await forge.pullRequestsFrom(branch, "recent"))[0]);
    if (!pull) throw none;
    return await readFeedback(forge, pull);
  } catch (error) {
    if (error instanceof EffectRefusal) return refuseFor(request, "feedback", key, [error.reason]);
    throw error;
  }
}
