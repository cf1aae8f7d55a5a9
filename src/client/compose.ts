import { FORGE_EFFECTS, GIT_PUSH, GIT_TAG, GITHUB_PULL_REQUEST } from "../api/effect-types.ts";
import type { OutputOf } from "../api/endpoints.ts";
import type { Inclusions, PushPowers } from "../api/push-powers.ts";
import { MERGED, REPORT_TOOL } from "../api/vocabulary.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { Extension } from "../protocol/extension.ts";
import type { Budget, Handoff, OnFailure, Params, PlannedAction } from "../protocol/packet.ts";
import type { LifecycleLimits } from "../protocol/policy.ts";
import { DAY, formatTime, HOUR, parseDeadline, parseTime } from "../protocol/time.ts";
import { distinct } from "../protocol/values.ts";

export const TASK_FILE = "task.md";
/** The plan of a handoff with no effect. The format wants some tool. */
const PLAIN_WORK = { name: "work", tool: REPORT_TOOL };
/** As `expect`, it promises the pull request and not its merge. */
export const OPENED = "pr-open";
/** Checks and reviewers ask for fix-ups. */
export const PUSHES_UNTIL_MERGED = 10;
const DEFAULT_LIFETIME_MS = 7 * DAY;
const DEFAULT_BUDGET = { tokens: 5_000_000, usd: 25, minutes: 480 };

export interface Attachment {
  path: string;
  content: Uint8Array;
}

export interface Target {
  remote: string;
  branch: string;
}

export interface TagPlan {
  remote: string;
  glob: string;
}

/** A piece of work, as its sender thinks of it. */
export interface Assignment extends Inclusions {
  key: string;
  to: string;
  purpose: string;
  /** The full instructions. By default, the purpose. */
  task?: string | undefined;
  attachments?: Attachment[] | undefined;
  push?: Target | undefined;
  base?: string | undefined;
  /** How many pushes it may make. The first is owed and the rest are for fix-ups. */
  pushes?: number | undefined;
  /** With false, none of them may rewrite the branch or delete it. By default they may, if it is the agent's own. */
  rewrite?: boolean | undefined;
  /** Each is the glob for the name of one tag that it owes. */
  tags?: TagPlan[] | undefined;
  /** What its pushes may touch. By default, whatever policy and any parent allow. */
  paths?: string[] | undefined;
  /** Files of the repository that must stay as they are on the base. */
  inputs?: string[] | undefined;
  /** Opens a pull request once the branch has been pushed. Unless `expect` says otherwise, it promises the merge. */
  pullRequest?: boolean | undefined;
  /** Other effects that it is to propose. */
  actions?: PlannedAction[] | undefined;
  /** The grant under which an agent writes this for itself. */
  grant?:
    | ({ id: string; base?: string | undefined; pull_requests?: true | undefined } & PushPowers)
    | undefined;
  after?: string[] | undefined;
  expect?: string | undefined;
  /** A duration such as `7d`, or a time. */
  expires?: string | undefined;
  onFailure?: OnFailure | undefined;
  budget?: Partial<Record<keyof Budget, number | undefined>> | undefined;
  limits?: LifecycleLimits | undefined;
  /** The handoff that an agent passes this on from, and the token with which it holds that. */
  parent?: { key: string; claimToken: string | undefined } | undefined;
}

export type HandoffDraft = OutputOf<"prepare"> & { decision: "DRAFT" };

/** What differs between two sendings of the same assignment. */
export interface HandoffStamp {
  id: string;
  traceId: string;
  issuedAt: number;
  restoredAt: string | undefined;
  traceparent: string | undefined;
  pushParams: Params | undefined;
  /** The branch has commits already, so a pull request needs no push. */
  isPushed?: boolean | undefined;
  /** It repeats a packet that plans a pull request, and opens nothing else of the forge. */
  isOpeningOnly?: boolean | undefined;
}

export const extensionOf = (handoff: Handoff) => (handoff.waybill ?? {}) as Extension;

export const pushesOf = (handoff: Handoff | undefined) =>
  handoff?.planned_actions?.filter(({ tool }) => tool === GIT_PUSH) ?? [];

export function expiryOf(expires: string, now: number): number {
  const time = parseDeadline(expires, now);
  if (time !== undefined) return time;
  throw new WaybillError(
    "bad_option",
    `"${expires}" is neither a duration such as 7d nor a time such as 2030-01-01T00:00:00Z`,
  );
}

export function plannedPush(number: number, params: Params): PlannedAction {
  return { name: number === 1 ? "push" : `push-${number}`, tool: GIT_PUSH, params };
}

export function plannedTag(number: number, { remote, glob }: TagPlan): PlannedAction {
  return { name: number === 1 ? "tag" : `tag-${number}`, tool: GIT_TAG, params: { remote, tags: glob } };
}

export const pullRequestOf = (handoff: Handoff | undefined) =>
  handoff?.planned_actions?.find(({ tool }) => tool === GITHUB_PULL_REQUEST);

/** One that is passed on is the parent's, title and all. */
export function plannedPullRequest(
  purpose: string,
  { remote, branch, base }: Params,
  parent: Handoff | undefined,
  isOpeningOnly = false,
): PlannedAction {
  const [title = "", ...body] = purpose.split("\n");
  const params = pullRequestOf(parent)?.params ?? {
    remote,
    branch,
    base,
    title,
    body: body.join("\n").trim(),
    own_words: !isOpeningOnly || undefined,
  };
  return { name: "pull-request", tool: GITHUB_PULL_REQUEST, params };
}

export function pushParamsOf({ remote, branch }: Target, found: HandoffDraft["push"]): Params {
  return {
    remote,
    branch,
    base: found?.base,
    inputs: found?.inputs.length ? Object.fromEntries(found.inputs) : undefined,
  };
}

export function filesOf({ task, purpose, attachments = [] }: Assignment): Attachment[] {
  return [{ path: TASK_FILE, content: Buffer.from(task ?? purpose) }, ...attachments];
}

/** The handoff for an assignment. What is not said comes from its parent and the receiver's ceilings. */
export function composeHandoff(
  from: string,
  assignment: Assignment,
  stamp: HandoffStamp,
  draft: HandoffDraft,
  parent: Handoff | undefined,
): Handoff {
  const { key, to, purpose, expires } = assignment;
  const opensForge =
    !parent && !stamp.isOpeningOnly && (assignment.pullRequest || assignment.grant?.pull_requests);
  const promised = assignment.expect ?? (opensForge && assignment.pullRequest ? MERGED : undefined);
  const { pushes = promised === MERGED ? PUSHES_UNTIL_MERGED : 1 } = assignment;
  const { pushParams, issuedAt } = stamp;
  const pinned = filesOf(assignment).map(({ path, content }) => ({
    path,
    sha256: builtinCrypto.sha256(content),
  }));
  const plan = pushParams
    ? Array.from({ length: pushes }, (_, index) => plannedPush(index + 1, pushParams))
    : [];
  const pullRequest = assignment.pullRequest
    ? [plannedPullRequest(purpose, pushParams ?? {}, parent, stamp.isOpeningOnly)]
    : [];
  const tags = (assignment.tags ?? []).map((tag, index) => plannedTag(index + 1, tag));
  const effects = [...plan, ...tags, ...pullRequest, ...(assignment.actions ?? [])];
  const actions = effects.length > 0 ? effects : [PLAIN_WORK];
  const budgetIn = (dimension: keyof Budget) =>
    assignment.budget?.[dimension] ??
    Math.min(
      Number(parent?.authority.budget[dimension] ?? DEFAULT_BUDGET[dimension]),
      draft.budget[dimension] ?? Number.POSITIVE_INFINITY,
    );
  // A little short of the receiver's limit, which is measured by the broker's clock.
  const lifetime = Math.min(
    DEFAULT_LIFETIME_MS,
    Math.floor((draft.max_ttl_hours ?? Number.POSITIVE_INFINITY) * HOUR * 0.99),
  );
  const usualExpiry = Math.min(
    issuedAt + lifetime,
    parseTime(parent?.acceptance.expires_at) ?? Number.POSITIVE_INFINITY,
  );
  const dependsOn = distinct([...(assignment.after ?? []), ...(parent?.depends_on ?? [])]);
  const spare = plan.slice(assignment.pullRequest && stamp.isPushed ? 0 : 1);
  const extension: Extension = {
    issued_at: formatTime(issuedAt),
    restored_at: stamp.restoredAt,
    expect: promised === OPENED ? undefined : promised,
    on_request: opensForge ? FORGE_EFFECTS : undefined,
    parent: assignment.parent?.key,
    grant: assignment.grant?.id,
    optional_actions: spare.length > 0 ? spare.map(({ name }) => name) : undefined,
    limits: assignment.limits,
    traceparent: stamp.traceparent,
  };
  return {
    schema_version: "0.1",
    id: stamp.id,
    idempotency_key: key,
    trace_id: stamp.traceId,
    from,
    to,
    purpose,
    on_failure: assignment.onFailure ?? parent?.on_failure ?? "retry_with_budget",
    inputs: { state_revision: "1", artifact_refs: pinned },
    scope: {
      owned_paths: assignment.paths ?? (pushParams ? (parent?.scope.owned_paths ?? ["**"]) : []),
      forbidden: parent?.scope.forbidden ?? [],
    },
    authority: {
      allowed_tools: distinct(actions.map(({ tool }) => tool)),
      approval_required_for: parent?.authority.approval_required_for ?? [],
      budget: { tokens: budgetIn("tokens"), usd: budgetIn("usd"), minutes: budgetIn("minutes") },
    },
    planned_actions: actions,
    depends_on: dependsOn.length > 0 ? dependsOn : undefined,
    acceptance: {
      output_schema: pushParams ? "waybill.change" : "waybill.result",
      required_evidence: ["task"],
      evidence: [{ kind: "task", ref: TASK_FILE, sha256: pinned[0]?.sha256 }],
      expires_at: formatTime(expires === undefined ? usualExpiry : expiryOf(expires, issuedAt)),
    },
    waybill: extension,
  };
}
