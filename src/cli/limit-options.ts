import type { Command } from "commander";
import type { LifecycleLimits } from "../protocol/policy.ts";
import { secondsArgument } from "./arguments.ts";

export interface LimitOptions {
  ackLimit?: number;
  evidenceWindow?: number;
  verifyLimit?: number;
}

export function addLimitOptions(command: Command): Command {
  return command
    .option("--ack-limit <duration>", "how long the agent has to accept the work", secondsArgument)
    .option(
      "--evidence-window <duration>",
      "how long the work may go without progress before it counts as stuck",
      secondsArgument,
    )
    .option("--verify-limit <duration>", "how long the check of the result may take", secondsArgument);
}

export function limitsFrom({
  ackLimit,
  evidenceWindow,
  verifyLimit,
}: LimitOptions): LifecycleLimits | undefined {
  if ((ackLimit ?? evidenceWindow ?? verifyLimit) === undefined) return undefined;
  return { ack_seconds: ackLimit, evidence_seconds: evidenceWindow, verify_seconds: verifyLimit };
}
