export type ReasonState =
  "invalid" | "blocked" | "incomplete" | "stale" | "duplicate" | "conflicting" | "unknown" | "retryable";

export type Actor = "sender" | "receiver" | "approver" | "operator" | "nobody";

export interface ReasonEntry {
  state: ReasonState;
  /** Who acts next. */
  actor: Actor;
  /** What happened, in one sentence. */
  meaning: string;
  /** What the actor does about it. */
  hint: string;
}

export function entry(state: ReasonState, actor: Actor, meaning: string, hint: string): ReasonEntry {
  return { state, actor, meaning, hint };
}
