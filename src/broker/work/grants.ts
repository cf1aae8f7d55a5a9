import type { GrantView } from "../../api/effects.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { FLAG_RULES } from "../../api/routine.ts";
import type { Answer } from "../../api/views.ts";
import { checkNewGrant, recordGrant, revokeGrant as revokeRule } from "../../decide/admin/grants.ts";
import { arenaOf, grantFaults, grantState } from "../../decide/commit/grants.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { Grant } from "../../decide/core/records.ts";
import { factsOf, grantsIn } from "../commit/facts.ts";
import type { Request } from "../context.ts";

export function grant({ broker, caller, membership }: Request, input: InputOf<"grant">): Promise<Answer> {
  return broker.ledger.submit(recordGrant, {
    caller,
    ...checkNewGrant(factsOf(broker, membership), input.grant),
  });
}

export async function grants({ broker, caller, membership }: Request): Promise<OutputOf<"grants">> {
  const facts = factsOf(broker, membership);
  const visible = (await grantsIn(broker, INDEX.grants))
    .filter(({ signed }) => caller.isHuman || caller.isOperator || signed.receiver === caller.name)
    .filter(({ signed }) => !caller.run || arenaOf(facts, signed) === caller.run.arena);
  return { grants: visible.map((each) => grantViewOf(facts, each)) };
}

export function grantViewOf(facts: ReturnType<typeof factsOf>, grant: Grant): GrantView {
  const { sig: _sig, ...terms } = grant.signed;
  const state = grantState(grant, facts.now);
  const isUnsound = state === "live" && grantFaults(facts, grant).length > 0;
  const hasEnded = grant.routineEnded || (terms.routine ?? FLAG_RULES) !== FLAG_RULES;
  return {
    ...terms,
    used: grant.used,
    routine_ended: hasEnded || undefined,
    state: isUnsound ? "unsound" : state,
  };
}

export function revokeGrant({ broker, caller }: Request, { id }: InputOf<"revokeGrant">): Promise<Answer> {
  return broker.ledger.submit(revokeRule, { caller, id });
}
