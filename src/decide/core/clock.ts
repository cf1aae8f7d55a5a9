// What a step back of the clock means for a time that was written before it. `step-back.ts` applies it to the ledger.

import { SECOND } from "../../protocol/time.ts";
import type { Terms } from "./operation.ts";
import type { ClockStep, Control, Invitation } from "./records.ts";

/** A clock that is behind the ledger by no more than this is waited for. */
export const LONGEST_WAIT_MS = 10 * SECOND;

/** A record that no index finds keeps this count, and is read through the steps that came after it. */
export const stepsSoFar = (control: Control | undefined) => control?.clockSteps?.length ?? 0;

export const unfinishedStep = (control: Control | undefined) =>
  control?.clockSteps?.find(({ movedThrough }) => movedThrough !== undefined);

/** A deadline keeps the time that it had left, so one that had passed stays passed. */
export function movedDeadline(deadline: number, { from, to }: ClockStep): number {
  return deadline <= to ? deadline : to + Math.max(0, deadline - from);
}

/** The same through every step but the first `steps`. */
export function deadlineToday(deadline: number, control: Control | undefined, steps = 0): number {
  return (control?.clockSteps ?? []).slice(steps).reduce(movedDeadline, deadline);
}

/** Whether a signed expiry had passed, and would lie ahead again. */
export function wouldRevive(expiry: number | undefined, { from, to }: ClockStep): boolean {
  return expiry !== undefined && to < expiry && expiry <= from;
}

export function isInvitationOver(invitation: Invitation, control: Control | undefined, now: number): boolean {
  return deadlineToday(invitation.expiresAt, control, invitation.clockSteps) <= now;
}

/** The time by which a stored packet, and each approval inside it, has expired or not. */
export const packetTime = (terms: Terms | undefined, now: number) => Math.max(now, terms?.timeReached ?? 0);

/** When a receipt counts as written: no later than any step that followed it. These times rise with `seq`. */
export function receiptTime(seq: number, time: string, steps: readonly ClockStep[]): number {
  return steps.reduce((at, { receipt, to }) => (seq < receipt ? Math.min(at, to) : at), Date.parse(time));
}
