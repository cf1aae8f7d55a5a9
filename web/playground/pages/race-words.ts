import { baseCode, explain, type ReasonCode } from "../../../src/protocol/reasons.ts";
import type { Tone } from "../../shared/tones.ts";
import type { Scene, Turn } from "../engine/story.ts";

// biome-ignore format: a table reads best with a row to a line
const DECISIONS: Record<string, [Tone, string]> = {
  RECORDED: ["info", "recorded"],
  UNCHANGED: ["plain", "already approved"],
  ACCEPT: ["good", "accepted"],
  REJECT: ["bad", "refused"],
  STAGED: ["warn", "kept for review"],
  INTENDED: ["info", "ready to push"],
  EXECUTED: ["good", "landed"],
};

/** The broker's reasons as they apply to this race. Its own messages speak to whoever runs the command. */
// biome-ignore format: a table reads best with a row to a line
export const WHY: Partial<Record<ReasonCode, string>> = {
  completion_unknown_key: "Nobody has claimed the task yet. An agent must claim it before it can push.",
  claim_token_invalid: "The other agent holds the claim, and only the holder may push.",
  idempotency_key_reserved: "The task is already claimed, and it can have only one claim at a time.",
  duplicate_idempotency_key: "The task is finished, so it cannot be claimed again.",
  path_outside_scope: "The task allows changes under src/ only, and this file is somewhere else.",
  approval_missing: "The owner has not approved this commit, so the broker keeps it for review.",
  approval_params_mismatch: "The owner's approval was for another commit, and does not count for this one.",
  non_fast_forward: "The branch has moved since this commit was made, so the agent must push a new one.",
  effect_outcome_unknown: "The broker has begun another push, and takes no new one until it knows how that ended.",
  effect_unconfirmed: "The broker has begun this push, and has not yet seen it on the branch.",
  effect_already_executed: "The one push that the task allows has already landed.",
};

export const outcomeOf = (answer: Turn["answer"]): [Tone, string] =>
  DECISIONS[answer?.decision ?? ""] ?? ["plain", "done"];

/** A sentence for each reason. That a commit is staged is left out, since its outcome says so. */
export function reasonsOf(answer: Turn["answer"]): { code: string; why: string }[] {
  return (answer?.reasons ?? [])
    .filter(({ code }) => code !== "staged")
    .map(({ code, message }) => ({
      code,
      why: WHY[baseCode(code) as ReasonCode] ?? explain(code)?.meaning ?? message,
    }));
}

export function brokerStanding({ status, stage, holder, hasIntent }: Scene): string {
  if (status.state === "verified") return "task finished";
  if (hasIntent) return "ready to push";
  if (stage) return stage.awaits ? "awaits approval" : "has an approval";
  return holder ? "awaits a push" : "awaits a claim";
}
