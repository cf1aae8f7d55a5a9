import type { Answer } from "../api/views.ts";
import { reason } from "../protocol/reasons.ts";
import { fencedOut, tellDependants } from "./attempts.ts";
import { type Caller, type Draft, requestRule } from "./draft.ts";
import { INDEX } from "./indexes.ts";
import { about, journal, unchangedAnswer } from "./journal.ts";
import { isCancelled, isVerified, type Operation, principalOf } from "./operation.ts";
import { notPermitted, unresolvedFault } from "./rights.ts";

export interface Cancellation {
  caller: Caller;
  key: string;
  reason?: string | undefined;
}

export const cancel = requestRule((draft, request: Cancellation) => decideCancellation(draft, request));

/** Ends the work for good: its holder is fenced out, its paths are freed and the work passed on from it stops. */
export function decideCancellation(draft: Draft, { caller, key, reason: cause }: Cancellation): Answer {
  return about(draft, { kind: "cancel", key, caller }, (operation, deny) => {
    if (![operation.from, principalOf(operation)].includes(caller.name) && !caller.isOperator) {
      return deny(notPermitted(`its sender, ${operation.from}, or an operator`, "cancel it"));
    }
    if (isCancelled(operation)) return unchangedAnswer(operation);
    const stoppable = openDescendants(draft, key);
    if (isVerified(operation) && stoppable.length === 0)
      return deny(reason("operation_ended", `${key} is verified already`));
    // "Cancelled" must not be the answer while an effect may yet land.
    const underWay = [operation, ...stoppable].find(({ intent }) => intent);
    const unresolved = underWay && unresolvedFault(draft.claim(underWay.key));
    if (unresolved) return deny(unresolved);

    const answer = isVerified(operation) ? undefined : stop(draft, operation, caller.name, cause);
    const ofChildren = stoppable.map((child) => stop(draft, child, caller.name, `${key} was cancelled`));
    for (const stopped of [operation, ...stoppable]) tellDependants(draft, stopped.key);
    return answer ?? { ...unchangedAnswer(operation), decision: "RECORDED", receipt: ofChildren[0]?.receipt };
  });
}

function openDescendants(draft: Draft, key: string): Operation[] {
  return draft.find(INDEX.childrenOf(key)).flatMap((childKey) => {
    const child = draft.get("operation", childKey);
    const isOpen = child && !isVerified(child) && !isCancelled(child);
    return [...(isOpen ? [child] : []), ...openDescendants(draft, childKey)];
  });
}

function stop(draft: Draft, operation: Operation, actor: string, cause: string | undefined) {
  return journal(draft, fencedOut(draft, operation), {
    kind: "cancel",
    decision: "cancelled",
    actor,
    events: [{ event: "cancelled", reason: cause }],
    notice: { kind: "cancelled", by: actor, text: cause },
  });
}
