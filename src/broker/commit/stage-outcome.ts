import type { EffectAnswer } from "../../api/views.ts";
import { effectOnly, isSameEffect, mayLandAnyway } from "../../decide/core/effect.ts";
import { type Effect, type Operation, stageOf } from "../../decide/core/operation.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";

/** How a proposal that was staged by receipt `since` has ended, or undefined while it has not. */
export function stageOutcome(
  operation: Operation | undefined,
  effect: Pick<Effect, "action" | "pins">,
  since: number,
): EffectAnswer | undefined {
  if (!operation) return undefined;
  const { key, intent } = operation;
  const isThis = (other: Effect | undefined) =>
    other?.action === effect.action && isSameEffect(other, effect);
  const done = operation.executed?.find(isThis);
  if (done) return { decision: "EXECUTED", key, effect: effectOnly(done), receipt: done.receipt };
  if (isThis(intent) ? !intent?.unknown : isThis(stageOf(operation, effect.action))) return undefined;
  if (
    isThis(intent) ||
    operation.abandoned?.some((each) => each.id > since && isThis(each)) ||
    mayLandAnyway(operation, effect)
  )
    return {
      ...refusal([reason("effect_unconfirmed", `${effect.action} has been sent, and not yet seen`)]),
      key,
    };
  return { ...refusal(reasonsIn(operation, since)), key };
}

function reasonsIn({ notice, key }: Operation, since: number): Reason[] {
  const news = notice && notice.receipt > since ? notice : undefined;
  if (news?.kind === "denied") return [reason("approval_denied", `${news.by} sent it back: ${news.text}`)];
  if (news?.kind === "cancelled")
    return [reason("operation_ended", `${news.by} cancelled ${key}${news.text ? `: ${news.text}` : ""}`)];
  if (news?.kind === "released") return [reason("completion_unknown_key", `${news.by} released the claim`)];
  return news?.reasons ?? [reason("proposal_changed", "something else has been staged in its place")];
}
