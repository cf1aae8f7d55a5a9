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
    .option("--ack-limit <duration>", "the time allowed to accept", secondsArgument)
    .option("--evidence-window <duration>", "the time allowed without progress", secondsArgument)
    .option("--verify-limit <duration>", "the time allowed for a verdict", secondsArgument);
}

export function limitsFrom({
  ackLimit,
  evidenceWindow,
  verifyLimit,
}: LimitOptions): LifecycleLimits | undefined {
  if ((ackLimit ?? evidenceWindow ?? verifyLimit) === undefined) return undefined;
  return { ack_seconds: ackLimit, evidence_seconds: evidenceWindow, verify_seconds: verifyLimit };
}
