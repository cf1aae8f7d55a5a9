// What a sender must know of the home's repositories. None of it is an effect.
import { GIT_PUSH } from "../../api/effect-types.ts";
import type { InputOf } from "../../api/endpoints.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { requireForge } from "../../connectors/forge/forges.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { outsiderFault } from "../../decide/commit/approvals.ts";
import type { Policy } from "../../protocol/policy.ts";
import { reason } from "../../protocol/reasons.ts";
import type { Request } from "../context.ts";
import { forgeRemote } from "./remotes.ts";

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
  if (push.pull_request) await requireForge(push.remote, forgeRemote(broker.home, push.remote));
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
  return {
    base,
    tip: tips.get(push.branch) ?? null,
    is_pushed: tips.has(push.branch) && tips.get(push.branch) !== tips.get(base ?? ""),
    inputs: [...digests],
  };
}
