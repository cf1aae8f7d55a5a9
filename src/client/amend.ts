import { FORGE_EFFECTS, GIT_PUSH, GIT_TAG } from "../api/effect-types.ts";
import { type Inclusions, leftOut, lfsAndSubmodules, pushPowersOf } from "../api/push-powers.ts";
import type { Answer } from "../api/views.ts";
import { MERGED } from "../api/vocabulary.ts";
import { keyArgument } from "../api/wording.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { canonical } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { Handoff, Params, PlannedAction } from "../protocol/packet.ts";
import { signHandoff } from "../protocol/signatures.ts";
import { formatTime } from "../protocol/time.ts";
import { distinct, isObject, isText } from "../protocol/values.ts";
import type { Client } from "./client.ts";
import {
  expiryOf,
  extensionOf,
  plannedPullRequest,
  plannedPush,
  plannedTag,
  pullRequestOf,
  pushesOf,
  type TagPlan,
} from "./compose.ts";
import { handoffIn } from "./send.ts";

/** What is left out stays as it is. */
export interface Amendment extends Inclusions {
  /** For the pushes and the pull request that have not been carried out. */
  base?: string | undefined;
  paths?: string[] | undefined;
  addPaths?: string[] | undefined;
  /** In all, counting those that are done. */
  pushes?: number | undefined;
  /** Whether the pushes that are still to come may rewrite the agent's own branch, and delete it. */
  rewrite?: boolean | undefined;
  /** Adds each, unless such a tag is still to be made already. */
  tags?: TagPlan[] | undefined;
  /** Adds a pull request for the branch, if none is planned. */
  pullRequest?: boolean | undefined;
  expires?: string | undefined;
  after?: string[] | undefined;
  /** Files of the repository to pin as they are on the base now. */
  inputs?: string[] | undefined;
  /** Holds the parent, when an agent amends work that it passed on. */
  claimToken?: string | undefined;
}

/** Signs and delivers a new packet under the same key. Asking for the terms that are in force changes nothing. */
export async function amendHandoff(client: Client, key: string, amendment: Amendment): Promise<Answer> {
  const { packet, brief, parent, grant } = await client.call("show", { key });
  const present = handoffIn(packet);
  if (!present || !brief) throw new WaybillError("packet_required", `${key} has no packet to amend`);
  if (present.from !== client.identity.name) {
    const instead =
      grant === undefined
        ? ""
        : `, and only within grant ${grant}; for more, use waybill send, which it takes with waybill claim --here`;
    throw new WaybillError("not_permitted", `only its sender, ${present.from}, can amend ${key}${instead}`);
  }
  const last = pushesOf(present).at(-1)?.params;
  if (
    !last &&
    (amendment.pushes !== undefined ||
      amendment.inputs ||
      amendment.pullRequest ||
      amendment.rewrite !== undefined ||
      amendment.lfs !== undefined ||
      amendment.submodules !== undefined ||
      amendment.base !== undefined)
  )
    throw new WaybillError("bad_option", `${key} plans no push`);

  const parentHandoff = async () =>
    parent === undefined ? undefined : handoffIn((await client.call("show", { key: parent })).packet);
  let params: Params = last ?? {};
  if (amendment.inputs && parent !== undefined) {
    // Work that was passed on has its parent's pins, which only the parent's sender can renew.
    const above = await parentHandoff();
    const inherited = pushesOf(above).at(-1)?.params;
    if (!inherited || canonical(inherited) === canonical(params)) {
      const command = `waybill amend --input PATH ${keyArgument(parent)}`;
      throw new WaybillError(
        "bad_option",
        `${key} takes its input files from its parent; first have ${above?.from} run: ${command}`,
      );
    }
    params = inherited;
  }
  const inputs = parent === undefined ? amendment.inputs : undefined;
  const { lfs, submodules, rewrite } = amendment;
  if (inputs || submodules || amendment.base !== undefined) {
    const push = {
      remote: String(params.remote),
      branch: String(params.branch),
      base: amendment.base ?? (isText(params.base) ? params.base : undefined),
      inputs: inputs ?? [],
    };
    const draft = await client.call("prepare", { key, to: present.to, push, submodules });
    if (draft.decision === "REJECT") return draft;
    const pinned = isObject(params.inputs) ? params.inputs : {};
    params = {
      ...params,
      base: draft.push?.base,
      inputs: inputs ? { ...pinned, ...Object.fromEntries(draft.push?.inputs ?? []) } : params.inputs,
      ...(submodules && { submodules: lfsAndSubmodules({}, draft.submodules).submodules }),
    };
  }
  const replacing = rewrite !== undefined && { rewrite: rewrite || undefined, delete: rewrite || undefined };
  params = { ...params, ...replacing, ...(lfs && { lfs }), ...leftOut(amendment) };
  const done = brief.effects.filter(({ state }) => state === "executed").map(({ action }) => action);
  let next = withTerms(present, amendment, replanned(present, amendment.pushes, params, done));
  const namesPower = [rewrite, lfs, submodules].some((each) => each !== undefined);
  if (namesPower && powersIn(params) !== powersIn(pushesOf(next).at(-1)?.params))
    throw noPushLeft(next, "new terms");
  next = withTags(next, amendment.tags ?? [], done);
  if (amendment.pullRequest && !pullRequestOf(present))
    next = withAction(next, plannedPullRequest(present.purpose, params, await parentHandoff()));
  if (amendment.pullRequest && parent === undefined) next = withForge(next, present);
  if (amendment.base !== undefined) next = withBase(next, amendment.base, done);
  if (canonical(next) === canonical(present)) return { decision: "UNCHANGED", key };

  const fresh = await client.call("prepare", { key });
  if (fresh.decision === "REJECT") return fresh;
  const handoff = {
    ...next,
    authority: {
      ...next.authority,
      approvals: next.authority.approvals?.filter(({ action }) => !isOfPush(present, action)),
    },
    waybill: {
      ...extensionOf(next),
      restored_at: fresh.restored_at,
      amends: builtinCrypto.sha256(canonical(present)),
    },
  };
  return client.call("send", {
    packet: canonical(signHandoff(handoff, await client.signer())),
    claim_token: amendment.claimToken,
  });
}

const isOfPush = (handoff: Handoff, action: string) =>
  action === GIT_PUSH || pushesOf(handoff).some(({ name }) => name === action);

/** The pushes have their new base already. A pull request that is still to be opened follows them. */
function withBase(handoff: Handoff, base: string, done: readonly string[]): Handoff {
  const [push, pullRequest] = [pushesOf(handoff).at(-1), pullRequestOf(handoff)];
  if (pullRequest && !done.includes(pullRequest.name)) {
    const moved = { ...pullRequest, params: { ...pullRequest.params, base } };
    const planned_actions = handoff.planned_actions?.map((each) => (each === pullRequest ? moved : each));
    return { ...handoff, planned_actions };
  }
  if (push?.params?.base === base) return handoff;
  throw noPushLeft(handoff, "a new base");
}

function noPushLeft(handoff: Handoff, what: string): WaybillError {
  const remedy = `plan another beside it, with --pushes ${pushesOf(handoff).length + 1}`;
  return new WaybillError("bad_option", `every push has landed, so none is left to take ${what}; ${remedy}`);
}

const powersIn = (params: Params | null | undefined) => canonical(pushPowersOf(params ?? {}));

function withTags(handoff: Handoff, tags: readonly TagPlan[], done: readonly string[]): Handoff {
  const open = (handoff.planned_actions ?? []).filter(
    ({ tool, name }) => tool === GIT_TAG && !done.includes(name),
  );
  let next = handoff;
  for (const tag of tags) {
    const same = open.findIndex(({ params }) => params?.remote === tag.remote && params.tags === tag.glob);
    if (same >= 0) {
      open.splice(same, 1);
      continue;
    }
    let number = 1;
    while (next.planned_actions?.some(({ name }) => name === plannedTag(number, tag).name)) number++;
    next = withAction(next, plannedTag(number, tag));
  }
  return next;
}

/** A pull request that is new to the plan is to be merged, unless some other outcome was named. */
function withForge(next: Handoff, present: Handoff): Handoff {
  const extension = extensionOf(next);
  const expect = extension.expect ?? (pullRequestOf(present) ? undefined : MERGED);
  return { ...next, waybill: { ...extension, expect, on_request: FORGE_EFFECTS } };
}

function withAction(handoff: Handoff, action: PlannedAction): Handoff {
  const { authority, planned_actions } = handoff;
  return {
    ...handoff,
    authority: { ...authority, allowed_tools: distinct([...authority.allowed_tools, action.tool]) },
    planned_actions: [...(planned_actions ?? []), action],
  };
}

function replanned(
  present: Handoff,
  count: number | undefined,
  params: Params,
  done: readonly string[],
): PlannedAction[] {
  const pushes = pushesOf(present);
  const isSameTarget = ({ params: own }: PlannedAction) =>
    own?.remote === params.remote && own?.branch === params.branch;
  const dropped = pushes.slice(count ?? pushes.length);
  const added = Array.from({ length: Math.max(0, (count ?? 0) - pushes.length) }, (_, index) =>
    plannedPush(pushes.length + index + 1, params),
  );
  const kept = (present.planned_actions ?? [])
    .filter((action) => !dropped.includes(action))
    .map((action) =>
      pushes.includes(action) && isSameTarget(action) && !done.includes(action.name)
        ? { ...action, params }
        : action,
    );
  return [...kept, ...added];
}

function withTerms(
  present: Handoff,
  { paths, addPaths = [], expires, after }: Amendment,
  plan: PlannedAction[],
): Handoff {
  const extension = extensionOf(present);
  const isOptional = (name: string) =>
    extension.optional_actions?.includes(name) ||
    !present.planned_actions?.some((action) => action.name === name);
  const optional = plan.map(({ name }) => name).filter(isOptional);
  return {
    ...present,
    scope: {
      ...present.scope,
      owned_paths: distinct([...(paths ?? present.scope?.owned_paths ?? []), ...addPaths]),
    },
    acceptance:
      expires === undefined
        ? present.acceptance
        : { ...present.acceptance, expires_at: formatTime(expiryOf(expires, Date.now())) },
    depends_on: after ?? present.depends_on,
    planned_actions: plan,
    waybill: { ...extension, optional_actions: optional.length > 0 ? optional : undefined },
  };
}
