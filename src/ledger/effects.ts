import { type Reason, reason } from "../protocol/reasons.ts";
import { own } from "../protocol/values.ts";
import type { Claim, FencedEffect } from "./claim-record.ts";

export function effectOf(claim: Claim | undefined, action: string): FencedEffect | undefined {
  return own(claim?.effects, action);
}

export function isExecuted(claim: Claim | undefined, action: string): boolean {
  return effectOf(claim, action)?.state === "EXECUTED";
}

export function unresolvedActions(claim: Claim): string[] {
  return Object.keys(claim.effects ?? {}).filter((action) => !isExecuted(claim, action));
}

/** Why the holder may not start this action: the fence that makes an effect happen at most once. */
export function fenceFault(claim: Claim, action: string): Reason | undefined {
  if (claim.state !== "RESERVED") return reason("duplicate_idempotency_key", "this key has completed");
  if (isExecuted(claim, action))
    return reason("effect_already_executed", `the action ${action} has been done already`);
  if (effectOf(claim, action))
    return reason("effect_outcome_unknown", `${action} was started and not confirmed`);
  return undefined;
}

/** An undefined effect clears the record, which is right only when the action is known not to have happened. */
export function withEffect(claim: Claim, action: string, effect: FencedEffect | undefined): Claim {
  const others = Object.entries(claim.effects ?? {}).filter(([name]) => name !== action);
  return { ...claim, effects: Object.fromEntries(effect ? [...others, [action, effect]] : others) };
}
