// With no ticket, a person may open by hand what the work would have opened. The work then follows that.
import { isOpen, type Operation, promisesMerge } from "./operation.ts";

/** Takes the place of `Followed.since` while there is nothing to follow yet. */
export const SOUGHT = 0;

export const isSeeking = (operation: Operation) =>
  operation.terms?.ticketless !== undefined &&
  !operation.terms.ticketless.isOneOff &&
  promisesMerge(operation) &&
  operation.executed !== undefined &&
  operation.followed === undefined &&
  isOpen(operation);
