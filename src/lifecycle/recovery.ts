import * as z from "zod/mini";
import type { RecoveryStep } from "../api/views.ts";
import type { OperationState } from "../api/vocabulary.ts";
import type { OnFailure } from "../protocol/packet.ts";
import { durationSchema } from "../protocol/scalars.ts";
import { parseDuration } from "../protocol/time.ts";
import type { Classification } from "./classify.ts";
import { hasVerifier, parseExpectation } from "./expectation.ts";

export const RECOVERABLE_STATES = ["orphaned", "stuck", "failed_outcome"] as const;

export function isRecoverable(state: OperationState): boolean {
  return RECOVERABLE_STATES.some((each) => each === state);
}

/** An operator's standing order to recover without being asked. It must say how far it goes. */
export const recoveryRuleSchema = z
  .strictObject({
    name: z.string(),
    states: z.array(z.enum(RECOVERABLE_STATES)),
    receivers: z.optional(z.array(z.string())),
    /** The operator in whose name it acts. */
    authority: z.string(),
    max_attempts: z.int().check(z.gte(1), z.lte(50)),
    /** From the first recovery of an operation. */
    time_limit: z.optional(durationSchema),
    /** The handoff's budget counts against it at each redelivery. */
    cost_limit_usd: z.optional(z.number().check(z.positive())),
    success: z.literal("outcome_verified"),
  })
  .check(
    z.refine((rule) => Boolean(rule.time_limit ?? rule.cost_limit_usd), "needs time_limit or cost_limit_usd"),
  );

export type RecoveryRule = z.infer<typeof recoveryRuleSchema>;

export interface RecoveryRecord {
  attempts: number;
  redeliveries: number;
  firstAt: number;
  lastAt: number;
  lastStep?: RecoveryStep;
  escalated?: boolean;
}

export interface Patient {
  classification: Classification;
  expected: string | undefined;
  /** Work under a packet has a fence, which makes redelivery safe. */
  packet: { onFailure: OnFailure; budgetUsd: number } | undefined;
  idempotent: boolean;
  recovery: RecoveryRecord | undefined;
}

/** The one step that fits, or why there is none. */
export function fittingStep(patient: Patient): { step: RecoveryStep } | { obstacle: string } {
  const { state, cause } = patient.classification;
  if (!isRecoverable(state)) return { obstacle: `it is ${state}, which is never recovered` };
  if (state === "failed_outcome") {
    const { expected, recovery } = patient;
    if (!hasVerifier(expected)) return { step: "request_artifact" };
    const isFileAbsent = cause === "outcome_failed" && parseExpectation(expected).kind === "file";
    return {
      step: isFileAbsent && recovery?.lastStep !== "request_artifact" ? "request_artifact" : "verify",
    };
  }
  if (patient.packet) return { step: state === "stuck" ? "fence_and_redeliver" : "redeliver" };
  return patient.idempotent
    ? { step: "redeliver" }
    : {
        obstacle:
          "it has no signed handoff, so its receiver cannot be stopped from carrying on, and it was not delegated as safe to repeat (idempotent)",
      };
}

export const isRedelivery = (step: RecoveryStep) => step === "redeliver" || step === "fence_and_redeliver";

/** Whole numbers, in which three times 0.1 is not more than 0.3. */
const microdollars = (usd: number) => Math.round(usd * 1e6);

export type RuleLimit = "not_idempotent" | "on_failure" | "max_attempts" | "time_limit" | "cost_limit";

/** What a rule does: the fitting step, or the limit at which it stops and a person is told. */
export function stepUnderRule(
  patient: Patient,
  rule: RecoveryRule,
  now: number,
): { step: RecoveryStep } | { limit: RuleLimit } {
  const fitting = fittingStep(patient);
  if ("obstacle" in fitting) return { limit: "not_idempotent" };
  const { packet, recovery } = patient;
  if ((recovery?.attempts ?? 0) >= rule.max_attempts) return { limit: "max_attempts" };
  const timeLimit = rule.time_limit === undefined ? undefined : parseDuration(rule.time_limit);
  if (timeLimit !== undefined && recovery && now - recovery.firstAt > timeLimit)
    return { limit: "time_limit" };
  if (!isRedelivery(fitting.step)) return fitting;
  if (packet && packet.onFailure !== "retry_with_budget") return { limit: "on_failure" };
  if (rule.cost_limit_usd === undefined) return fitting;
  // Work with no packet states no cost, so only a time limit can bound it.
  const isBounded = packet
    ? microdollars(((recovery?.redeliveries ?? 0) + 1) * packet.budgetUsd) <=
      microdollars(rule.cost_limit_usd)
    : timeLimit !== undefined;
  return isBounded ? fitting : { limit: "cost_limit" };
}
