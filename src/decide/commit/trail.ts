import { type Reason, reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import type { Draft } from "../core/draft.ts";
import type { Move } from "../core/operation.ts";

/**
 * Only its owner takes anything back from a line. And a compare-and-swap stops a lost send only while the state that it
 * expects stays away, so no such state is brought back: the send could land there after another has had its one effect.
 */
export function trailFault(draft: Draft, agent: string, move: Move | undefined): Reason | undefined {
  if (!move) return undefined;
  const { own, sends = [] } = draft.get("trail", move.line) ?? {};
  if ((move.isRewrite || move.to === undefined) && (move.isShared || own?.agent !== agent))
    return reason("not_own_branch", `the broker did not create it for ${agent}`);
  const lost = sends.findLast(({ from, until }) => from === move.to && until > draft.now);
  return (
    lost &&
    reason(
      "earlier_try_may_land",
      `an earlier try (receipt ${lost.id}) got no answer. This would put the branch back where that try expects it, and it could then land until ${formatTime(lost.until)}`,
    )
  );
}
