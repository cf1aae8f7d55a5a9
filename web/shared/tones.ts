import type { OperationState } from "../../src/api/vocabulary.ts";

/** The values of `data-tone` in theme.css. */
export type Tone = "plain" | "info" | "good" | "warn" | "bad" | "doubt";

export const STATE_TONES: Record<OperationState, Tone> = {
  uncertain: "doubt",
  failed_outcome: "bad",
  stuck: "bad",
  orphaned: "bad",
  waiting: "warn",
  working: "info",
  queued: "plain",
  verified: "good",
  closed: "plain",
};
