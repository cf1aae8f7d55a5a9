import type { Claim } from "../../ledger/claim-record.ts";
import { heldBy } from "../../ledger/holding.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import type { Caller, Draft } from "./draft.ts";
import { unsettledOf } from "./effect.ts";
import { holdOver, reasonOfHold, type Work } from "./holds.ts";
import { INDEX } from "./indexes.ts";
import { isCancelled, type Operation } from "./operation.ts";
import type { Control } from "./records.ts";

export const notPermitted = (who: string, what: string) => reason("not_permitted", `only ${who} may ${what}`);

export const cancelledFault = ({ key }: Operation) => reason("operation_ended", `${key} was cancelled`);

export const ticketlessClaimFault = ({ key, terms }: Operation) =>
  terms?.ticketless &&
  reason(
    "not_permitted",
    `${key} has no ticket, so its claim stays with its agent until it is completed or cancelled`,
  );

export function holdFault(draft: Draft, work: Work): Reason | undefined {
  const hold = holdOver(draft, work);
  return hold && reasonOfHold(hold);
}

/** What a signature must name to show that it was made since the ledger last went back. Undefined if it never has. */
export const restoreMark = (control: Control | undefined) =>
  control?.wentBack && formatTime(control.wentBack.mark ?? control.wentBack.at);

/** What was signed before a restore may have been used in the time that the ledger lost. */
export function restoreFault(
  mark: string | undefined,
  stated: unknown,
  what: string,
  place: string,
): Reason | undefined {
  if (mark === undefined || stated === mark) return undefined;
  const remedy = `one that is signed elsewhere needs "restored_at": "${mark}" in its ${place}`;
  return reason(
    "signed_before_restore",
    `${what} does not show that it was signed after the restore; ${remedy}`,
  );
}

export function unresolvedFault(operation: Operation): Reason | undefined {
  const actions = unsettledOf(operation)
    .map(({ action }) => action)
    .join(", ");
  return actions ? reason("effect_outcome_unknown", `the outcome of ${actions} is not known yet`) : undefined;
}

/** Until a child's send is settled, nobody can say whether the plan that it shares has been carried out. */
export function childSendFault(draft: Draft, key: string): Reason | undefined {
  const sender = draft.find(INDEX.sendingFor(key)).find((each) => draft.get("operation", each)?.intent);
  return sender === undefined
    ? undefined
    : reason("effect_outcome_unknown", `part of ${key} has been sent under ${sender}, and is not settled`);
}

/** Why this token does not hold the operation's claim. */
export function tokenFault(
  operation: Operation,
  claim: Claim | undefined,
  tokenSha256: string | undefined,
): Reason | undefined {
  if (isCancelled(operation)) return cancelledFault(operation);
  // Work with no ticket has no claim token. Whoever asks about it has been found to be its receiver.
  const holder = operation.terms?.ticketless
    ? { tokenRequired: false }
    : { tokenSha256, tokenRequired: true };
  const held = heldBy(claim, holder);
  return "fault" in held ? held.fault : undefined;
}

/** A receiver that was revoked since it claimed holds nothing, even if it has been added again. */
export function enrolmentFault(
  { to, claimedUnder = 0 }: Operation,
  enrolled: readonly [name: string, version: number][],
): Reason | undefined {
  const since = enrolled.find(([name]) => name === to)?.[1];
  return since === undefined || since > claimedUnder
    ? reason("unknown_agent", `${to} was revoked`, "to")
    : undefined;
}

/** The same, by the registry in force. That is read only if it has changed since the claim. */
export function revokedFault(draft: Draft, operation: Operation): Reason | undefined {
  const { registryVersion } = draft.control;
  if (operation.claimedUnder === undefined || operation.claimedUnder === registryVersion) return undefined;
  return enrolmentFault(operation, draft.get("registry", String(registryVersion))?.enrolled ?? []);
}

export interface HolderRequest {
  caller: Caller;
  key: string;
  tokenSha256?: string | undefined;
}

/** Why the caller may not speak for the work: it takes the receiver, and under a packet its live claim too. */
export function workerFault(draft: Draft, operation: Operation, request: HolderRequest): Reason | undefined {
  if (request.caller.name !== operation.to)
    return notPermitted(`its receiver, ${operation.to},`, "report on this work");
  if (!operation.terms) return undefined;
  return (
    tokenFault(operation, draft.claim(operation.key), request.tokenSha256) ?? revokedFault(draft, operation)
  );
}
