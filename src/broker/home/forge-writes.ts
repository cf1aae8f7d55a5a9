// The API's four effects at a forge. Each finds its handoff and its action, and then goes through the commit protocol.
import {
  FORGE_COMMENT,
  GIT_PUSH,
  GITHUB_PULL_REQUEST,
  PULL_REQUEST_EDIT,
  PULL_REQUEST_MERGE,
} from "../../api/effect-types.ts";
import type { InputOf } from "../../api/endpoints.ts";
import type { EffectAnswer, RefusalAnswer } from "../../api/views.ts";
import { requirePullRequest } from "../../connectors/forge/writing.ts";
import { isPushTo, requireRemote } from "../../connectors/git/connector.ts";
import { paramsPayload, refuseEffect } from "../../connectors/request.ts";
import { lineOf } from "../../decide/commit/facts.ts";
import { ofAgent } from "../../decide/core/records.ts";
import { notPermitted } from "../../decide/core/rights.ts";
import { actionFor } from "../../decide/work/requests.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Params } from "../../protocol/packet.ts";
import { named } from "../commit/candidate.ts";
import { firstResult } from "../commit/confirm.ts";
import { factsOf, loadHandoff } from "../commit/facts.ts";
import { proposeEffect } from "../commit/propose.ts";
import { decide, digestOf, type Request, refuseFor, requireOperation } from "../context.ts";
import { handoffFor } from "../work/ticketless.ts";
import { branchMeant, inScope, numberMeant, type Scope } from "./forge-scope.ts";

type Input = Pick<InputOf<"comment">, "key" | "remote" | "claim_token" | "review_secrets">;

interface Wish {
  type: string;
  /** What its action is called. */
  name: string;
  words: Params;
  /** The branch whose handoff it belongs to. */
  branch?: string | undefined;
}

function write(
  request: Request,
  input: Input,
  wishIn: (scope: Scope) => Promise<Wish>,
): Promise<EffectAnswer> {
  if (request.caller.isHuman)
    return refuseFor(request, "forge", input.key, [notPermitted("an agent", "propose an effect")]);
  return inScope(request, input, async (scope) => propose(request, scope, input, await wishIn(scope)));
}

/** With no ticket: the latest handoff of a branch, whether or not it has ended. */
async function latestOn({ broker, caller, membership }: Request, remote: string, branch: string) {
  const line = lineOf(factsOf(broker, membership), GIT_PUSH, { remote, branch });
  const key = (await broker.ledger.get("line", ofAgent(caller.name, line)))?.handoff;
  return key === undefined ? undefined : broker.ledger.get("operation", key);
}

async function propose(request: Request, scope: Scope, input: Input, wish: Wish): Promise<EffectAnswer> {
  const { broker, caller } = request;
  const { remote, grants } = scope;
  const { type, name, words, branch } = wish;
  const paramsSha256 = broker.crypto.sha256(canonical([type, remote, words]));
  const tokenSha256 = digestOf(broker, input.claim_token) ?? "";
  const offer = (key: string, action: string) =>
    proposeEffect(broker, key, tokenSha256, {
      ...named(action),
      proposed: {},
      paramsSha256,
      reviewSecrets: input.review_secrets,
      payload: paramsPayload(words),
    });

  if (grants && branch === undefined) {
    const purpose = `A comment on ${remote} number ${String(words.number)}, with no ticket`;
    const opening = { type, action: name, target: { remote }, purpose, contentSha256: paramsSha256 };
    const found = await handoffFor(request, grants, opening);
    return "decision" in found ? found : offer(found.key, name);
  }

  // A repeat of what has landed is answered as it was, though that may have ended the work.
  const known = grants && branch !== undefined ? await latestOn(request, remote, branch) : scope.operation;
  const first = known && (await firstResult(broker, known, { pins: {}, paramsSha256 }));
  if (first && "decision" in first) return first;
  const purpose = `${remote}:${branch}, with no ticket`;
  const found: { key: string } | RefusalAnswer = grants
    ? await handoffFor(request, grants, {
        type: GIT_PUSH,
        action: "push",
        target: { remote, branch },
        purpose,
      })
    : { key: String(input.key) };
  if ("decision" in found) return found;
  const { key } = found;

  // In turn, since a new request clears away any action that is not in use yet.
  return broker.turns.take(`\0request ${key}`, async () => {
    const { terms } = await requireOperation(broker, key);
    const push =
      terms && (await loadHandoff(broker, terms)).planned_actions?.findLast(isPushTo(remote, branch));
    if (!terms || !push)
      throw refuseEffect("effect_not_planned", `${key} plans no push to ${remote}:${branch}`);
    const chosen = await decide(broker, actionFor, {
      ...{ caller, key, tokenSha256, name, paramsSha256, packetSha256: terms.packetSha256 },
      kind: { type, bearing: broker.connectors.get(type)?.bearing },
      target: { remote, branch: push.params?.branch, base: push.params?.base },
      replaces: type === GITHUB_PULL_REQUEST || type === PULL_REQUEST_MERGE,
    });
    return "decision" in chosen ? chosen : offer(key, chosen.action);
  });
}

export const openPullRequest = (request: Request, input: InputOf<"openPullRequest">) =>
  write(request, input, async (scope) => {
    const { title, body, base, draft } = input;
    const { remote } = scope;
    const branch = branchMeant(scope, input.branch);
    const work = scope.grants ? await latestOn(request, remote, branch) : scope.operation;
    const isStaged = work?.stages?.some(({ type, pins }) => type === GIT_PUSH && pins.branch === branch);
    if (!isStaged && !(await requireRemote(request.broker.remotes, remote).tips([branch])).has(branch))
      throw refuseEffect("params_invalid", `${branch} has not been pushed; push it, and then ask again`);
    return { type: GITHUB_PULL_REQUEST, name: "pull-request", branch, words: { title, body, base, draft } };
  });

/** The pull request that is meant, and its branch. */
async function targetOf(scope: Scope, input: Parameters<typeof numberMeant>[1]) {
  const { number, branch, from_fork } = await requirePullRequest(
    scope.forge,
    await numberMeant(scope, input),
  );
  if (from_fork)
    throw refuseEffect(
      "effect_not_planned",
      `pull request ${number} is from a fork, so it is left to people`,
    );
  return { number, branch };
}

export const editPullRequest = (request: Request, input: InputOf<"editPullRequest">) =>
  write(request, input, async (scope) => {
    const { number, branch } = await targetOf(scope, input);
    const { title, body, base, draft } = input;
    return { type: PULL_REQUEST_EDIT, name: "edit", branch, words: { number, title, body, base, draft } };
  });

export const mergePullRequest = (request: Request, input: InputOf<"mergePullRequest">) =>
  write(request, input, async (scope) => {
    const { number, branch } = await targetOf(scope, input);
    const { method, title, body, commit } = input;
    return {
      type: PULL_REQUEST_MERGE,
      name: "merge",
      branch,
      words: { number, method, title, body, commit },
    };
  });

export const comment = (request: Request, input: InputOf<"comment">) =>
  write(request, input, async (scope) => ({
    type: FORGE_COMMENT,
    name: "comment",
    words: { number: await numberMeant(scope, input), body: input.body },
  }));
