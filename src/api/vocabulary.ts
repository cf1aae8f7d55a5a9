import { own } from "../protocol/values.ts";
import { EFFECT_NOUNS } from "./effect-types.ts";

/** In the order of the board: what needs a person comes first. */
export const STATES = [
  "uncertain",
  "failed_outcome",
  "stuck",
  "orphaned",
  "waiting",
  "working",
  "queued",
  "verified",
  "closed",
] as const;

export type OperationState = (typeof STATES)[number];

export const TROUBLED_STATES: readonly OperationState[] = [
  "uncertain",
  "failed_outcome",
  "stuck",
  "orphaned",
];

export const ENDED_STATES: readonly OperationState[] = ["verified", "closed"];

/** In the order in which an attempt's events follow one another. */
export const EVENTS = [
  "delegated",
  "accepted",
  "progress",
  "waiting",
  "completed",
  "outcome_failed",
  "outcome_verified",
  "rejected",
  "cancelled",
  "resolved",
] as const;

export type EventName = (typeof EVENTS)[number];

/** The actor of the events that the barrier writes by itself. No agent may take the name. */
export const BARRIER = "waybill";

/** The expected outcome of work that is done only once its pull request has been merged. */
export const MERGED = "pr-merged";

export const MAX_REASON_LENGTH = 256;

/** The tool of a plan with no effect. It grants only what every receiver may do anyway. */
export const REPORT_TOOL = "report";

/** Long enough for a dependency to finish. Its expiry also makes each approval differ from one that was voided. */
export const APPROVAL_LIFETIME_MS = 30 * 24 * 60 * 60 * 1000;

/** What a person calls a kind of effect. One that an operator has added keeps its own name. */
export const nounFor = (type: string) => own(EFFECT_NOUNS, type) ?? type;

/** A code as words. */
export const spoken = (name: string) => name.replaceAll("_", " ");

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
