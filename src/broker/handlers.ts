import type { ENROLMENT } from "../api/admin.ts";
import type { EndpointName, InputOf, OutputOf } from "../api/endpoints.ts";
import { type Decided, resultOf } from "../api/result.ts";
import { OPEN_TO_RUNS } from "../api/runs.ts";
import { canonical } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import { approve, deny } from "./commit/approve.ts";
import { propose } from "./commit/propose.ts";
import { reconcile } from "./commit/reconcile.ts";
import { review, reviewFile } from "./commit/review.ts";
import { type Broker, type Request, withFreshChecks } from "./context.ts";
import {
  checks,
  feedback,
  issue,
  issues,
  pullRequest,
  pullRequestDiff,
  pullRequests,
} from "./home/forge-reads.ts";
import { comment, editPullRequest, mergePullRequest, openPullRequest } from "./home/forge-writes.ts";
import {
  applyRegistry,
  checkpoint,
  hold,
  invite,
  registry,
  resume,
  rotate,
  rotateBrokerKey,
  whoami,
} from "./identity/admin.ts";
import { addChannel, channels, removeChannel, testChannel } from "./identity/channels.ts";
import { callerWith } from "./identity/membership.ts";
import { callerOfRun, closeRun, openRun } from "./identity/runs.ts";
import { file, inbox, queue, show, status } from "./queries/board.ts";
import { keyMeant } from "./queries/branch-keys.ts";
import { outgoing } from "./queries/outgoing.ts";
import { account, withdrawQuestion } from "./work/account.ts";
import { call, tools } from "./work/calls.ts";
import { claim, claimNext } from "./work/claiming.ts";
import { grant, grants, revokeGrant } from "./work/grants.ts";
import {
  answer,
  ask,
  cancel,
  complete,
  previewRecovery,
  recover,
  release,
  report,
  tell,
} from "./work/lifecycle.ts";
import { prepare } from "./work/prepare.ts";
import { send } from "./work/send.ts";
import { wait } from "./work/wait.ts";

/** The endpoints that an enrolled identity calls. */
export type HandlerName = Exclude<EndpointName, keyof typeof ENROLMENT>;

// biome-ignore format: grouped as in the API
export const HANDLERS: { [N in HandlerName]: (request: Request, input: InputOf<N>) => Promise<OutputOf<N>> } = {
  prepare, send, inbox, claim, claimNext, report, complete, cancel, ask, answer, tell, wait,
  account, withdrawQuestion,
  queue, review, reviewFile, approve, deny, status, show, file, outgoing,
  issues, issue, pullRequests, pullRequest, pullRequestDiff, checks, feedback,
  openPullRequest, editPullRequest, comment, mergePullRequest,
  propose, grant, grants, revokeGrant, openRun, closeRun,
  tools, call,
  channels, addChannel, testChannel, removeChannel,
  release, reconcile, previewRecovery, recover,
  whoami, registry, applyRegistry, rotate, invite, rotateBrokerKey, hold, resume, checkpoint,
};

export interface Credentials {
  tokenSha256: string;
  /** A write that is repeated under the same one is stored once. */
  idempotencyKey?: string | undefined;
  signal?: (() => AbortSignal) | undefined;
  received?: Request["received"];
}

export const unauthorized = () =>
  new WaybillError(
    "unauthorized",
    "the broker does not know this token; it may have been revoked, rotated, or voided by a restore",
  );

/** These answers only show something, so they promise nothing. */
const READINGS = ["DRAFT", "READ", "REVIEW", "FEEDBACK", "FOUND"];

function withResult<Output>(output: Output): Output {
  const answer = output as Decided;
  return answer.decision && !READINGS.includes(answer.decision)
    ? { ...output, result: resultOf(answer) }
    : output;
}

const neverAborted = () => new AbortController().signal;

/** Runs work as whoever holds the token under the registry in force, and again if that changes meanwhile. */
export function asCaller<T>(
  broker: Broker,
  credentials: Credentials,
  work: (request: Request) => Promise<T>,
): Promise<T> {
  return withFreshChecks(broker, async (membership) => {
    const { tokenSha256 } = credentials;
    const caller =
      callerWith(membership, tokenSha256) ?? (await callerOfRun(broker, membership, tokenSha256));
    if (!caller) throw unauthorized();
    return work({
      broker,
      caller,
      membership,
      signal: credentials.signal ?? neverAborted,
      received: credentials.received,
    });
  });
}

export const notForRuns = () =>
  new WaybillError(
    "not_permitted",
    "a run token may not do this. An agent needs no claim, and pushes a branch with git. A person approves and administers from their own terminal, outside waybill run",
  );

/** The input with the key that it means, if it names work that exists. */
async function withKeyMeant<N extends HandlerName>(request: Request, name: N, input: InputOf<N>) {
  const { key, event } = input as { key?: string; event?: string };
  const isNewWork = name === "prepare" || event === "delegated";
  if (request.caller.run && (isNewWork || !OPEN_TO_RUNS.some((open) => open === name))) throw notForRuns();
  if (key === undefined || isNewWork) return input;
  const meant = await keyMeant(request, key, { orEnded: name === "show" || name === "wait" });
  return { ...(input as object), key: meant } as InputOf<N>;
}

/** One API call, from a validated input. */
export function handle<N extends HandlerName>(
  broker: Broker,
  name: N,
  credentials: Credentials,
  input: InputOf<N>,
): Promise<OutputOf<N>> {
  const { idempotencyKey } = credentials;
  return asCaller(broker, credentials, async (request) => {
    if (idempotencyKey !== undefined) {
      request.caller.requestId = broker.crypto.sha256(
        canonical([request.caller.name, name, idempotencyKey, input]),
      );
    }
    return withResult(await HANDLERS[name](request, await withKeyMeant(request, name, input)));
  });
}
