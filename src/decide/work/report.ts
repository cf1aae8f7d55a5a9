import type { Answer } from "../../api/views.ts";
import type { EventName } from "../../api/vocabulary.ts";
import { hasVerifier } from "../../lifecycle/expectation.ts";
import type { LifecycleLimits } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { decideCancellation } from "../commit/stop.ts";
import { fencedOut, tellDependants, verified } from "../core/attempts.ts";
import { type Caller, type Draft, requestRule } from "../core/draft.ts";
import { listEffects, outgoingOf } from "../core/effect.ts";
import { about, type Entry, type EventDraft, journal, refuse, unchangedAnswer } from "../core/journal.ts";
import { isCancelled, isClosed, isPending, isVerified, type Operation, unjudged } from "../core/operation.ts";
import { type HolderRequest, notPermitted, workerFault } from "../core/rights.ts";
import { retried } from "../core/stages.ts";
import { decideCompletion, expectedOf } from "./complete.ts";
import { isAwaitedOfAnother } from "./deliver.ts";

export const MAX_ATTEMPTS = 1000;

const notAllowed = (message: string) => reason("event_not_allowed", message);

export interface Delegation {
  caller: Caller;
  key: string;
  to: string;
  event: EventDraft;
  idempotent: boolean;
  traceparent: string | undefined;
  limits: LifecycleLimits;
}

/** Starts an attempt at work that has no packet. */
export const delegate = requestRule((draft, delegation: Delegation): Answer => {
  const { caller, key, to, traceparent } = delegation;
  const existing = draft.get("operation", key);
  const attemptIds = existing?.attemptIds ?? [];
  const id = delegation.event.handoff_id ?? attemptIds[0] ?? key;
  const deny = (fault: Reason) =>
    refuse(draft, { kind: "event", actor: caller.name, subject: { key } }, fault);
  const isTaken = existing
    ? existing.terms || existing.from !== caller.name || existing.to !== to
    : draft.claim(key) || isAwaitedOfAnother(draft, caller, key);
  if (isTaken) return deny(reason("key_in_use", `${key} names other work`));
  if (existing && attemptIds.includes(id)) {
    const isSame =
      id !== existing.history.attempt.id || delegation.event.expected_artifact === expectedOf(existing);
    return isSame
      ? unchangedAnswer(existing)
      : deny(reason("key_in_use", `${id} was delegated with another artifact`));
  }
  if (existing && (isVerified(existing) || isCancelled(existing)))
    return deny(reason("operation_ended", `${key} has ended`));
  if (attemptIds.length >= MAX_ATTEMPTS)
    return deny(reason("limit_exceeded", `an operation has at most ${MAX_ATTEMPTS} attempts`));

  const operation = existing
    ? fencedOut(draft, existing)
    : { key, from: caller.name, to, revision: 0, sentByAgent: !caller.isHuman };
  return journal(
    draft,
    {
      ...operation,
      attemptIds: [...attemptIds, id],
      idempotent: delegation.idempotent,
      traceparent,
      notice: undefined,
    },
    {
      kind: "event",
      decision: "recorded",
      actor: caller.name,
      events: [{ ...delegation.event, handoff_id: id }],
      conditions: { limits: delegation.limits, evidence_unreachable: false },
      details: { idempotent: delegation.idempotent },
    },
  );
});

export interface Report extends HolderRequest {
  event: EventDraft & { event: Exclude<EventName, "delegated"> };
}

/** Any other lifecycle event, from somebody with the right to write it. */
export const report = requestRule((draft, request: Report): Answer => {
  const { caller, key, event } = request;
  return about(draft, { kind: "event", key, caller }, (operation, deny) => {
    const isPresent = (event.handoff_id ?? operation.history.attempt.id) === operation.history.attempt.id;
    if (!isPresent && !operation.attemptIds?.includes(event.handoff_id ?? "")) {
      return deny(notAllowed(`${event.handoff_id} is not an attempt that can be reported on`));
    }
    if (event.event === "cancelled" && isPresent)
      return decideCancellation(draft, { caller, key, reason: event.reason });
    if (event.event === "completed" && isPresent) {
      return decideCompletion(draft, { ...request, noChange: false, files: [], report: event });
    }
    const fault =
      writerFault(draft, operation, request) ?? (isPresent ? sequenceFault(operation, event) : undefined);
    if (fault) return deny(fault);

    const entry: Entry = { kind: "event", decision: "recorded", actor: caller.name, events: [event] };
    if (!isPresent) return journal(draft, operation, entry);
    return record(draft, operation, event.event, entry);
  });
});

function writerFault(draft: Draft, operation: Operation, request: Report): Reason | undefined {
  const { caller } = request;
  const { event } = request.event;
  const { from, to, terms } = operation;
  switch (event) {
    case "resolved":
      return caller.isOperator ? undefined : notPermitted("an operator", "resolve a disagreement");
    case "cancelled":
      return notAllowed("only the present attempt can be cancelled");
    case "outcome_verified":
    case "outcome_failed":
      if (caller.name === to || (caller.name !== from && !caller.isHuman)) {
        return notPermitted("the sender or a person, and never the receiver,", "judge an outcome");
      }
      return terms || expectedOf(operation) === "review"
        ? notAllowed(
            "this outcome is judged by its verifier or by a signed review: waybill approve or waybill deny",
          )
        : undefined;
    case "rejected":
      return caller.name === to ? undefined : notPermitted(`its receiver, ${to},`, "reject it");
    case "accepted":
      return terms
        ? notAllowed("a handoff with a packet is accepted by waybill claim")
        : workerFault(draft, operation, request);
    default:
      return workerFault(draft, operation, request);
  }
}

function sequenceFault(operation: Operation, { event, reason: cause }: EventDraft): Reason | undefined {
  if (event === "resolved") return undefined;
  if (isClosed(operation) || (isVerified(operation) && !event.startsWith("outcome_"))) {
    return reason("operation_ended", `${operation.key} has ended`);
  }
  if (event === "waiting" && !cause?.trim())
    return notAllowed("a wait must name what it is for in its reason");
  if (event === "rejected" && operation.history.attempt.accepted) {
    return notAllowed("work that was accepted cannot be rejected; ask its sender to cancel it");
  }
  return undefined;
}

function record(draft: Draft, operation: Operation, event: EventName, entry: Entry): Answer {
  const settled = { evidence_unreachable: false };
  switch (event) {
    case "accepted":
      return operation.history.attempt.accepted?.event === "accepted"
        ? unchangedAnswer(operation)
        : journal(draft, operation, entry);
    case "rejected": {
      const answer = journal(draft, operation, entry);
      tellDependants(draft, operation.key);
      return answer;
    }
    case "outcome_verified": {
      const end = verified(draft, operation, entry.actor);
      return journal(draft, end.operation, { ...end.entry, ...entry, conditions: settled });
    }
    case "outcome_failed":
      return journal(draft, unjudged(operation), {
        ...entry,
        conditions: settled,
        notice: { kind: "failed", by: entry.actor },
      });
    case "resolved": {
      const verifiesAgain =
        operation.history.conditions?.evidence_unreachable &&
        operation.history.attempt.report?.event === "completed" &&
        !isClosed(operation) &&
        !isPending(operation) &&
        !operation.intent &&
        hasVerifier(expectedOf(operation));
      const verification = verifiesAgain
        ? { completion: draft.nextSeq, dueAt: draft.now }
        : operation.verification;
      const next = { ...retried(operation, draft.now), verification };
      return {
        ...journal(draft, next, { ...entry, conditions: settled }),
        going_out: listEffects([next], outgoingOf),
      };
    }
    default:
      return journal(draft, operation, entry);
  }
}
