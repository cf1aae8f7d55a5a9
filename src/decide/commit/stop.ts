// Stopping always works. What has been sent already cannot be called back, so it stays watched, and the answer names it.

import type { Answer, Pins, Recorded } from "../../api/views.ts";
import { reason } from "../../protocol/reasons.ts";
import { endRoutineGrants } from "../admin/grants.ts";
import { fencedOut, tellDependants } from "../core/attempts.ts";
import { type Caller, type Draft, requestRule, StaleCheck } from "../core/draft.ts";
import { effectOnly, isSameEffect, listEffects, unsettledOf } from "../core/effect.ts";
import { about, type EventDraft, journal, unchangedAnswer } from "../core/journal.ts";
import { isCancelled, isOpen, type Operation, principalOf, unjudged } from "../core/operation.ts";
import { isStillOpen, withDenial } from "../core/readings.ts";
import { notPermitted } from "../core/rights.ts";
import { unstaged } from "../core/stages.ts";
import { withApprovalsVoided } from "./approvals.ts";
import { descendantsOf } from "./family.ts";
import { suspend } from "./unreviewed.ts";

/** Stops the work, if `isStoppable`, and all that is open of the work passed on from it. */
function stopFamily(
  draft: Draft,
  operation: Operation,
  stop: (each: Operation) => Recorded,
  isStoppable = isOpen(operation),
): Recorded {
  const descendants = descendantsOf(draft, operation.key);
  const stopOne = (each: Operation) =>
    stop({ ...each, intent: each.intent && { ...each.intent, isStopped: true } });
  const own = isStoppable ? stopOne(operation) : undefined;
  const [ofChild] = descendants.filter(isOpen).map(stopOne);
  return {
    ...(own ?? {
      ...unchangedAnswer(operation),
      ...(ofChild && { decision: "RECORDED", receipt: ofChild.receipt }),
    }),
    in_flight: listEffects([operation, ...descendants], unsettledOf),
    landed: listEffects([operation], ({ executed }) => executed),
  };
}

export interface Cancellation {
  caller: Caller;
  key: string;
  reason?: string | undefined;
}

export const cancel = requestRule((draft, request: Cancellation) => decideCancellation(draft, request));

/** Ends the work for good: its holder is fenced out, and its paths are freed. */
export function decideCancellation(draft: Draft, { caller, key, reason: given }: Cancellation): Answer {
  return about(draft, { kind: "cancel", key, caller }, (operation, deny) => {
    if (![operation.from, principalOf(operation)].includes(caller.name) && !caller.isOperator) {
      return deny(notPermitted(`its sender, ${operation.from}, or an operator`, "cancel it"));
    }
    const stopped: string[] = [];
    const answer = stopFamily(draft, operation, (each) => {
      const cause = each.key === key ? given : `${key} was cancelled`;
      stopped.push(each.key);
      if (caller.isHuman || caller.isOperator) suspend(draft, each);
      return journal(draft, fencedOut(draft, each), {
        kind: "cancel",
        decision: "cancelled",
        actor: caller.name,
        events: [{ event: "cancelled", reason: cause }],
        notice: { kind: "cancelled", by: caller.name, text: cause },
      });
    });
    for (const each of stopped) tellDependants(draft, each);
    return answer;
  });
}

export interface Denial {
  caller: Caller;
  key: string;
  /** Whether the caller is the sender or one of the receiver's approvers. */
  mayReview: boolean;
  text: string;
  textSha256: string;
  /** If given, it holds only for an open effect with these pins. */
  only: Pins | undefined;
  /** If given, it holds only while all of these parts of a review are as they were read. */
  read?: { action: string; params: Pins }[] | undefined;
  /** The kinds of effect that an agent does not propose by name. */
  unnamed: readonly string[];
  /** The digests of the approvals inside each packet, by the packet's digest. A denial overrules them like any others. */
  embedded: ReadonlyMap<string, string[]>;
}

/** Sends the work back. The claim stays; the text goes to the agent, and only its digest into the chain. */
export const deny = requestRule((draft, denial: Denial) =>
  about(draft, { kind: "review", key: denial.key, caller: denial.caller }, (operation, refuse) => {
    const { key, only } = denial;
    if (!denial.mayReview) return refuse(notPermitted("the sender or an approver", "deny it"));
    const open = [...(operation.stages ?? []), ...unsettledOf(operation)];
    if (only && !open.some((effect) => isSameEffect(effect, { pins: only })))
      return refuse(
        reason("proposal_changed", `${Object.values(only).join(", ")} is not what is staged under ${key}`),
      );
    if (denial.read?.some((terms) => !isStillOpen(operation, terms)))
      return refuse(reason("proposal_changed", `${key} changed after it was read`));
    // Verified work can be amended and go on, so the denial must hold then too.
    return stopFamily(draft, operation, (each) => sendBack(draft, each, denial), !isCancelled(operation));
  }),
);

function sendBack(
  draft: Draft,
  operation: Operation,
  { caller, text, textSha256, embedded, unnamed }: Denial,
): Recorded {
  const { stages, review, terms } = operation;
  const inPacket = terms ? embedded.get(terms.packetSha256) : [];
  if (!inPacket) throw new StaleCheck();
  suspend(draft, operation);
  endRoutineGrants(draft, operation, caller.name);
  const reasons = [reason("approval_denied", `${caller.name} sent it back`)];
  const event: EventDraft = {
    event: review && !review.noChange ? "outcome_failed" : "progress",
    reason: "denied",
  };
  // An effect such as a push brings what follows it along. With none to make, the agent must hear what to propose.
  const request = stages?.some(({ type }) => unnamed.includes(type)) ? undefined : stages?.[0];
  const denied = unstaged(draft, withDenial(draft, { ...operation, wasDenied: true }, caller.name, text));
  return journal(draft, withApprovalsVoided(review || stages ? unjudged(denied) : denied, inPacket), {
    kind: "review",
    decision: "sent_back",
    actor: caller.name,
    reasons,
    // With nothing to send back, the work is where it was.
    events: stages || review ? [event] : [],
    notice: isOpen(operation)
      ? { kind: "denied", by: caller.name, text, reasons, effect: request && effectOnly(request) }
      : undefined,
    details: {
      text_sha256: textSha256,
      effects: stages?.map(({ action, type, pins }) => ({ ...pins, action, type })),
    },
  });
}
