import type { Answer, RecoveryStep } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { DEFAULT_CLAIM_LIMIT_MS, releasable } from "../../ledger/holding.ts";
import { classify } from "../../lifecycle/classify.ts";
import { isRecoverable, isRedelivery, type RecoveryRule, stepUnderRule } from "../../lifecycle/recovery.ts";
import { reason } from "../../protocol/reasons.ts";
import type { JsonObject } from "../../protocol/values.ts";
import { dropExpiredStages } from "../commit/stage.ts";
import { endTicketless } from "../commit/ticketless.ts";
import { patientOf, stepToOffer } from "../core/advice.ts";
import { fencedOut, redelivery } from "../core/attempts.ts";
import { type Caller, type Draft, requestRule, rule } from "../core/draft.ts";
import { about, type Entry, journal } from "../core/journal.ts";
import { lapsesAt, type Operation } from "../core/operation.ts";
import { holdFault, notPermitted, ticketlessClaimFault, unresolvedFault } from "../core/rights.ts";
import { expectedOf } from "./complete.ts";
import { keepInQueue, type QueueFacts } from "./queueing.ts";

interface Recovery {
  caller: Caller;
  key: string;
  step: RecoveryStep;
  /** How many had been taken when the step was previewed. */
  steps_taken?: number | undefined;
}

/** Runs the step that an operator previewed, if it still fits when the transaction classifies again. */
export const recover = requestRule((draft, { caller, key, step, steps_taken }: Recovery) =>
  about(draft, { kind: "recovery", key, caller }, (operation, deny): Answer => {
    if (!caller.isOperator) return deny(notPermitted("an operator", "recover work"));
    const barred = holdFault(draft, operation) ?? unresolvedFault(operation);
    if (barred) return deny(barred);
    if (steps_taken !== undefined && steps_taken !== (operation.recovery?.attempts ?? 0))
      return deny(
        reason("recovery_not_applicable", "another recovery step has been taken since this one was shown"),
      );
    const fitting = stepToOffer(operation, classify(operation.history, draft.now));
    if ("obstacle" in fitting) return deny(reason("recovery_not_applicable", fitting.obstacle));
    if (fitting.step !== step)
      return deny(reason("recovery_not_applicable", `the step that fits now is ${fitting.step}`));
    return takeStep(draft, operation, step, caller.name, {
      authority: caller.name,
      max_attempts: 1,
      success: "outcome_verified",
    });
  }),
);

interface Tending {
  key: string;
  rules: readonly RecoveryRule[];
  /** Given for queued work whose turn is overdue. */
  queue?: QueueFacts | undefined;
}

/** What the passing of time does to an operation: its change of state, and any step under an operator's rule. */
export const tend = rule((draft, { key, rules, queue }: Tending): void => {
  const found = draft.get("operation", key);
  if (found && (lapsesAt(found) ?? Number.POSITIVE_INFINITY) <= draft.now)
    endTicketless(draft, key, "it expired");
  dropExpiredStages(draft, key);
  if (queue) keepInQueue(draft, key, queue);
  const before = draft.get("operation", key);
  if (!before) return;
  const { state, changesAt } = classify(before.history, draft.now);
  if (state !== before.status.state)
    journal(draft, before, { kind: "status", decision: "observed", actor: BARRIER });
  else if (changesAt !== before.status.changesAt)
    draft.put("operation", key, { ...before, status: { ...before.status, changesAt } });

  const operation = draft.get("operation", key) ?? before;
  const { recovery, tendAt } = operation;
  if (!isRecoverable(state) || recovery?.escalated || (tendAt ?? 0) > draft.now) return;
  const standing = rules.find(
    ({ states, receivers }) =>
      states.some((each) => each === state) && (receivers?.includes(operation.to) ?? true),
  );
  // Whatever bars a recovery for now ends with a receipt or a resume, after which the rules look again.
  if (!standing || holdFault(draft, operation) || operation.intent || operation.verification) {
    if (tendAt !== undefined) draft.put("operation", key, { ...operation, tendAt: undefined });
    return;
  }
  const { name, states: _states, receivers: _receivers, ...bounds } = standing;
  const next = stepUnderRule(
    patientOf(operation, classify(operation.history, draft.now)),
    standing,
    draft.now,
  );
  if ("step" in next) takeStep(draft, operation, next.step, BARRIER, { rule: name, ...bounds });
  else {
    const record = recovery ?? { attempts: 0, redeliveries: 0, firstAt: draft.now, lastAt: draft.now };
    journal(
      draft,
      { ...operation, recovery: { ...record, escalated: true } },
      {
        kind: "recovery",
        decision: "escalated",
        actor: BARRIER,
        details: { recovery: { rule: name, ...bounds, limit: next.limit } },
      },
    );
  }
});

function takeStep(
  draft: Draft,
  operation: Operation,
  step: RecoveryStep,
  actor: string,
  bounds: JsonObject,
): Answer {
  const { now } = draft;
  const before = operation.recovery;
  const recovery = {
    ...before,
    attempts: (before?.attempts ?? 0) + 1,
    redeliveries: (before?.redeliveries ?? 0) + Number(isRedelivery(step)),
    firstAt: before?.firstAt ?? now,
    lastAt: now,
    lastStep: step,
  };
  const entry: Entry = {
    kind: "recovery",
    decision: step,
    actor,
    details: { recovery: { ...bounds, attempt: recovery.attempts } },
  };
  if (step === "verify") {
    return journal(
      draft,
      { ...operation, recovery, verification: { completion: draft.nextSeq, dueAt: now } },
      entry,
    );
  }
  if (step === "request_artifact") {
    const text = `hand in ${expectedOf(operation) ?? "the result"}, without doing the work again`;
    return journal(
      draft,
      { ...operation, recovery },
      { ...entry, notice: { kind: "artifact_requested", by: actor, text } },
    );
  }
  const event = redelivery(operation, step);
  const attemptIds = operation.attemptIds && [...operation.attemptIds, event.handoff_id];
  const notice = step === "fence_and_redeliver" ? ({ kind: "released", by: actor } as const) : undefined;
  return journal(
    draft,
    { ...fencedOut(draft, operation), recovery, attemptIds },
    { ...entry, events: [event], notice },
  );
}

/** Takes a claim from its holder, who can then no longer push, report or complete, and delivers the work again. */
export const release = requestRule(
  (draft, { caller, key, force }: { caller: Caller; key: string; force: boolean }) =>
    about(draft, { kind: "release", key, caller }, (operation, deny) => {
      if (!caller.isOperator) return deny(notPermitted("an operator", "release a claim"));
      const unmovable = ticketlessClaimFault(operation);
      if (unmovable) return deny(unmovable);
      const claim = draft.claim(key);
      const unresolved = claim?.state === "RESERVED" && unresolvedFault(operation);
      if (unresolved) return deny(reason("release_effect_unreconciled", unresolved.message));
      // The operation says which effects are open. Only a ledger with no broker keeps that in the claim.
      const found = releasable(claim && { ...claim, effects: undefined }, {
        now: draft.now,
        claimLimitMs: DEFAULT_CLAIM_LIMIT_MS,
        force,
      });
      if ("fault" in found) return deny(found.fault);
      return journal(draft, fencedOut(draft, operation), {
        kind: "release",
        decision: "released",
        actor: caller.name,
        events: [redelivery(operation, "released")],
        conditions: { evidence_unreachable: false },
        notice: { kind: "released", by: caller.name },
      });
    }),
);
