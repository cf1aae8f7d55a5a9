import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { trustFault } from "../../checker/approvals.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { isCancelled } from "../../decide/core/operation.ts";
import { cancelledFault, notPermitted } from "../../decide/core/rights.ts";
import { decodeText } from "../../protocol/json.ts";
import type { Amount } from "../../protocol/packet.ts";
import { reason } from "../../protocol/reasons.ts";
import { packetBytes } from "../commit/facts.ts";
import { findVisible, type Request, refuseFor } from "../context.ts";
import { draftPush } from "../home/repository-reads.ts";
import { submoduleRemotes } from "../home/submodules.ts";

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
        notPermitted(
          "a person",
          "choose a new branch or tool for a handoff; an agent can only pass on part of the work that it holds",
        ),
      );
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
    const push = input.push && (await draftPush(request, input.push, policy, input.approving));
    return {
      decision: "DRAFT",
      existing: await packetOf(input.key),
      parent: await packetOf(input.parent),
      restored_at: membership.restoredAt,
      budget: {
        tokens: amount(policy.budget.tokens),
        usd: amount(policy.budget.usd),
        minutes: amount(policy.budget.minutes),
      },
      max_ttl_hours: policy.maxTtlHours,
      push,
      submodules:
        input.push && input.submodules
          ? await submoduleRemotes(broker, input.push.remote, push?.base)
          : undefined,
    };
  } catch (error) {
    if (error instanceof EffectRefusal) return refuseFor(request, "send", input.key, [error.reason]);
    throw error;
  }
}
