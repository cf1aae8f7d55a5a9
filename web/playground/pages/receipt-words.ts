import { baseCode } from "../../../src/protocol/reasons.ts";

/** What each receipt of the race records, by its kind, its decision and any first reason. */
// biome-ignore format: a table reads best with a row to a line
const RECORDS: Record<string, string> = {
  "registry founded": "The people and agents were registered",
  "send delivered": "The task was sent",
  "claim accepted": "A claim was accepted",
  "claim denied idempotency_key_reserved": "A second claim was refused",
  "effect denied claim_token_invalid": "A push without the claim was refused",
  "effect denied path_outside_scope": "A push outside src/ was refused",
  "effect staged approval_missing": "A push was kept for review",
  "approval approval_accepted": "The push was approved",
  "effect intended": "The broker was about to push",
  "effect executed": "The push landed",
  "claim denied duplicate_idempotency_key": "A claim on the finished task was refused",
};

export const UNNAMED = "A decision was recorded";

export function titleOf(line: string): string {
  const { kind, decision, reasons } = JSON.parse(line);
  return RECORDS[`${kind} ${decision} ${baseCode(reasons?.[0]?.code ?? "")}`.trim()] ?? UNNAMED;
}
