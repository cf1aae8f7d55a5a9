import { type Reason, type Refusal, refusal } from "../protocol/reasons.ts";
import { merged } from "../protocol/values.ts";
import { cycleFaults } from "./duplicates.ts";
import { type Examination, reasonsIn, type Unchecked } from "./examine.ts";

/** What a run did beside deciding. Empty lists are left out. */
interface Notes {
  defaults_applied?: string[];
  signature?: "verified";
  unchecked?: Unchecked[];
}

export interface Accepted extends Notes {
  decision: "ACCEPT";
  handoff_id: string;
  trace_id: string;
  approvals_deferred?: string[];
  /** Present only if the claim was recorded. */
  claim?: { epoch: number; token: string };
}

export type Rejected = Refusal & Notes;

export type Verdict = Accepted | Rejected;

/** `duplicates` is what check 3 found, or undefined if there is no ledger. */
export function verdictOf(examination: Examination, duplicates: Reason[] | undefined): Verdict {
  const notes: Notes = {};
  if (examination.defaultsApplied.length > 0) notes.defaults_applied = examination.defaultsApplied;
  if (!examination.handoff) return { ...refusal(reasonsIn(examination.findings)), ...notes };

  const { handoff, findings, approvalsDeferred } = examination;
  const unchecked: Unchecked[] = duplicates ? examination.unchecked : [...examination.unchecked, "ledger"];
  if (examination.signatureVerified) notes.signature = "verified";
  if (unchecked.length > 0) notes.unchecked = unchecked;
  // A handoff that waits for itself needs no ledger to be seen.
  const reasons = reasonsIn(
    merged(findings, { duplicates: duplicates ?? cycleFaults(handoff, () => undefined) }),
  );
  if (reasons.length > 0) return { ...refusal(reasons), ...notes };

  const accepted: Accepted = {
    decision: "ACCEPT",
    handoff_id: handoff.id,
    trace_id: handoff.trace_id,
    ...notes,
  };
  if (approvalsDeferred.length > 0) accepted.approvals_deferred = approvalsDeferred;
  return accepted;
}
