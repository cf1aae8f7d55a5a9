import { GIT_PUSH } from "../../api/effect-types.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { trustFault } from "../../checker/approvals.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { outsiderFault } from "../../decide/commit/authorise.ts";
import { isCancelled } from "../../decide/core/operation.ts";
import { CONTROL } from "../../decide/core/records.ts";
import { cancelledFault, notPermitted, restoreMark } from "../../decide/core/rights.ts";
import { decodeText } from "../../protocol/json.ts";
import type { Amount } from "../../protocol/packet.ts";
import { reason } from "../../protocol/reasons.ts";
import { packetBytes } from "../commit/facts.ts";
import { type Broker, findVisible, type Request, refuseFor } from "../context.ts";

type Push = NonNullable<InputOf<"prepare">["push"]>;

/** The sender signs the base and the pins, but only the broker can read them from the upstream. */
export async function prepare(request: Request, input: InputOf<"prepare">): Promise<OutputOf<"prepare">> {
  const { broker, caller, membership } = request;
  const packetOf = async (key: string | undefined) => {
    const terms = key === undefined ? undefined : (await findVisible(request, key))?.terms;
    return terms && decodeText(await packetBytes(broker, terms));
  };
  const policy = membership.registry.policyFor(input.to);
  const amount = (value: Amount | undefined) => (value === undefined ? undefined : Number(value));
  try {
    if (input.push && !caller.isHuman)
      throw new EffectRefusal(
        notPermitted("a person", "plan a new target; an agent passes on its own with --parent"),
      );
    const [fault] = input.push
      ? (broker.connectors.get(GIT_PUSH)?.targetFaults({ ...input.push, inputs: undefined }, [policy]) ?? [])
      : [];
    if (fault) throw new EffectRefusal(fault);
    const outsider =
      input.approving &&
      input.push &&
      outsiderFault(caller.name, broker.remotes(input.push.remote)?.approvers);
    if (outsider) throw new EffectRefusal(outsider);
    const untrusted = input.approving && trustFault(caller.name, input.to ?? "", policy, membership.registry);
    if (untrusted) throw new EffectRefusal(untrusted);
    const unknown = input.effect_types?.find((type) => !broker.connectors.has(type));
    if (unknown !== undefined) {
      const known = [...broker.connectors.keys()].join(", ");
      throw new EffectRefusal(
        reason("effect_type_unknown", `the broker performs no ${unknown}, only ${known}`),
      );
    }
    const existing = await findVisible(request, input.key);
    if (existing && isCancelled(existing)) throw new EffectRefusal(cancelledFault(existing));
    return {
      decision: "DRAFT",
      existing: await packetOf(input.key),
      parent: await packetOf(input.parent),
      restored_at: restoreMark(await broker.ledger.get("control", CONTROL)),
      budget: {
        tokens: amount(policy.budget.tokens),
        usd: amount(policy.budget.usd),
        minutes: amount(policy.budget.minutes),
      },
      max_ttl_hours: policy.maxTtlHours,
      push: input.push && (await readTarget(broker, input.push)),
    };
  } catch (error) {
    if (error instanceof EffectRefusal) return refuseFor(request, "send", input.key, [error.reason]);
    throw error;
  }
}

async function readTarget(broker: Broker, push: Push) {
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
