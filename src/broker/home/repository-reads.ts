// The API's two reads of the home's repositories. Neither is an effect.
import { GIT_PUSH, GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { readFeedback } from "../../connectors/forge/feedback.ts";
import { requireGitHub } from "../../connectors/forge/pull-request.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { outsiderFault } from "../../decide/commit/approvals.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { findVisible, type Request, refuseFor } from "../context.ts";
import { gitHubRemotes } from "./connectors.ts";

/** The base, the tip and the inputs' digests that a sender signs for a push. Throws an `EffectRefusal`. */
export async function draftPush(
  { broker, caller }: Request,
  push: NonNullable<InputOf<"prepare">["push"]>,
  policy: Policy,
  approving = false,
) {
  const fault =
    broker.connectors.get(GIT_PUSH)?.targetFaults({ ...push, inputs: undefined }, [policy])[0] ??
    (approving ? outsiderFault(caller.name, broker.remotes(push.remote)?.approvers) : undefined);
  if (fault) throw new EffectRefusal(fault);
  const git = requireRemote(broker.remotes, push.remote);
  const wanted = push.base ?? (await git.probe()).defaultBranch ?? undefined;
  const tips = await git.tips(wanted === undefined ? [push.branch] : [push.branch, wanted]);
  const base = wanted !== undefined && tips.has(wanted) ? wanted : undefined;
  if (push.base !== undefined && base === undefined) {
    throw new EffectRefusal(reason("base_missing", `${push.remote} has no branch ${push.base}`));
  }
  const digests =
    base === undefined || push.inputs.length === 0
      ? new Map<string, string>()
      : await git.fileDigests(base, push.inputs);
  const missing = push.inputs.find((path) => !digests.has(path));
  if (missing !== undefined)
    throw new EffectRefusal(reason("artifact_missing", `${missing} is not a file on ${base ?? "any base"}`));
  return { base, tip: tips.get(push.branch) ?? null, inputs: [...digests] };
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
