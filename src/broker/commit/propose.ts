import { GIT_PUSH, GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { EffectAnswer } from "../../api/views.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { readFeedback } from "../../connectors/forge/feedback.ts";
import { requireGitHub } from "../../connectors/forge/pull-request.ts";
import { paramsPayload } from "../../connectors/request.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { notPermitted } from "../../decide/core/rights.ts";
import { canonical } from "../../protocol/canonical.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { findVisible, type Request, refuseFor } from "../context.ts";
import { gitHubRemotes } from "../home/connectors.ts";
import { proposeEffect } from "./commit.ts";

export async function propose(
  request: Request,
  { key, claim_token, action, params = {} }: InputOf<"propose">,
): Promise<EffectAnswer> {
  const { broker, caller } = request;
  const refuse = (fault: Reason) => refuseFor(request, "effect", key, [fault]);
  const operation = await findVisible(request, key);
  if (!operation) return refuse(unknownOperation(key));
  if (caller.name !== operation.to)
    return refuse(notPermitted(`its receiver, ${operation.to},`, "propose an effect"));
  if (claim_token === undefined) return refuse(reason("claim_token_required", "no claim token was given"));
  const tokenSha256 = broker.crypto.sha256(claim_token);
  if ((await broker.ledger.get("claim", key))?.claim_token_sha256 !== tokenSha256) {
    return refuse(reason("claim_token_invalid", "the claim token is not the live claim's"));
  }
  if (operation.terms?.effects.some((effect) => effect.action === action && effect.type === GIT_PUSH)) {
    return refuse(reason("proposal_malformed", `${action} is a push, which is proposed with git push`));
  }
  return proposeEffect(broker, key, tokenSha256, {
    fits: ({ name }) => name === action,
    label: action,
    proposed: {},
    paramsSha256: broker.crypto.sha256(canonical([action, params])),
    payload: paramsPayload(params),
  });
}

/** Only of a pull request that this handoff opened, so that the broker's token reads nothing else for an agent. */
export async function feedback(
  request: Request,
  { key }: InputOf<"feedback">,
): Promise<OutputOf<"feedback">> {
  const refuse = (fault: Reason) => refuseFor(request, "feedback", key, [fault]);
  const operation = await findVisible(request, key);
  if (!operation) return refuse(unknownOperation(key));
  const { remote, branch } =
    operation.executed?.findLast(({ type }) => type === GITHUB_PULL_REQUEST)?.pins ?? {};
  try {
    const found =
      branch && (await readFeedback(requireGitHub(gitHubRemotes(request.broker.home), remote), branch));
    return found || (await refuse(reason("pull_request_missing", `${key} has opened no pull request`)));
  } catch (error) {
    if (error instanceof EffectRefusal) return refuse(error.reason);
    throw error;
  }
}
