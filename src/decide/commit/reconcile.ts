import type { Answer } from "../../api/views.ts";
import { reason } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import { type Caller, type Draft, requestRule, StaleCheck } from "../core/draft.ts";
import { describe, listEffects, outgoingOf } from "../core/effect.ts";
import { about, journal, unchangedAnswer } from "../core/journal.ts";
import { type Effect, isCancelled, type Operation } from "../core/operation.ts";
import { notPermitted } from "../core/rights.ts";
import { retried } from "../core/stages.ts";
import { noteSeen } from "../core/trail.ts";
import { executed, settled, stillUnknown } from "./settle.ts";

export interface Reconciliation {
  caller: Caller;
  key: string;
  action: string;
  /** The intent that the target was read for, if there is one. */
  intentId: number | undefined;
  /** What the broker saw there just now. `unreadable` also covers a target that cannot tell. */
  seen: "landed" | "absent" | "unreadable";
  /** What the operator found by looking for themselves. */
  stated: "executed" | "not_executed" | undefined;
}

/** An operator ends the not knowing. Either the broker's sight of the effect or their word that it happened settles it so. */
export const reconcile = requestRule((draft, request: Reconciliation) =>
  about(draft, { kind: "reconcile", key: request.key, caller: request.caller }, (operation, deny): Answer => {
    const { caller, action, seen, stated } = request;
    if (!caller.isOperator) return deny(notPermitted("an operator", "reconcile"));
    const intent = operation.intent?.action === action ? operation.intent : undefined;
    if (intent?.id !== request.intentId) throw new StaleCheck();
    const effect = intent ?? operation.doubts?.find((doubt) => doubt.action === action);
    if (!effect)
      return deny(reason("effect_not_pending", `${operation.key} has no effect of unknown outcome`));

    if (seen !== "landed" && intent && !intent.isOver && draft.now <= intent.deadline) {
      const seconds = Math.floor((intent.deadline - draft.now) / SECOND) + 1;
      const message = `${action} may still be on its way, so it is too soon to settle it; try again in ${seconds} s`;
      return deny(reason("reconcile_too_early", message));
    }
    // After a restore, a target that lacks the one commit we know of may hold another that we do not.
    const isAbsent = seen === "absent" && intent !== undefined;
    if (seen !== "landed" && !isAbsent && !stated) {
      return deny(reason("reconcile_needs_finding", `the broker cannot tell whether ${action} took effect`));
    }
    if (intent && seen === "landed") noteSeen(draft, intent, false);
    if (seen === "landed" || stated === "executed") {
      const details = {
        ...describe(effect),
        intent: intent?.id,
        found_by: seen === "landed" ? "broker" : "operator",
      };
      const found = seen === "landed" || intent ? effect : { ...effect, pins: {} };
      const { receipt } = executed(draft, operation, found, { actor: caller.name, details });
      return {
        ...unchangedAnswer(draft.get("operation", operation.key) ?? operation),
        decision: "RECORDED",
        receipt,
      };
    }
    return abandon(draft, operation, effect, request);
  }),
);

function abandon(
  draft: Draft,
  operation: Operation,
  effect: Effect,
  { caller, stated }: Reconciliation,
): Answer {
  const { intent, abandoned = [] } = operation;
  const next = retried(settled(operation, effect.action), draft.now);
  const isIntent = intent?.action === effect.action;
  // A new revision has any proposal that is being checked look for this one's late landing too.
  const watched = isIntent
    ? {
        ...next,
        abandoned: [...abandoned, { ...intent, mayStillLand: !stated }],
        revision: next.revision + 1,
      }
    : next;
  const answer = journal(draft, watched, {
    kind: "effect",
    decision: "abandoned",
    actor: caller.name,
    events:
      draft.claim(operation.key)?.state === "RESERVED" ? [{ event: "progress", reason: "reconciled" }] : [],
    conditions: stillUnknown(next),
    notice:
      next.stages || isCancelled(operation)
        ? undefined
        : {
            kind: "refused",
            by: caller.name,
            text: `${effect.action} did not land, and may be proposed again`,
          },
    details: { ...describe(effect), intent: isIntent ? intent.id : undefined },
  });
  return { ...answer, going_out: listEffects([watched], outgoingOf) };
}
