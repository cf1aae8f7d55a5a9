import * as z from "zod/mini";
import { needSchema } from "./needs.ts";
import { resultSchema } from "./result.ts";
import { storySchema } from "./story.ts";
import { EVENTS, STATES } from "./vocabulary.ts";

const text = z.string();
const maybeText = z.optional(text);
const count = z.int();

const reasonState = z.enum([
  "invalid",
  "blocked",
  "incomplete",
  "stale",
  "duplicate",
  "conflicting",
  "unknown",
  "retryable",
]);
export const reasonsSchema = z.array(z.object({ state: reasonState, code: text, message: text }));
const reasons = reasonsSchema;

/** What identifies an effect. For a push: `remote`, `branch`, `commit` and `expected_old`. */
export const pinsSchema = z.record(text, text);
export type Pins = z.infer<typeof pinsSchema>;

/** What a connector gave for the agent when it performed an effect. */
const output = z.optional(z.record(text, z.unknown()));

const effectSchema = z.object({ action: text, type: text, pins: pinsSchema, output });
export type EffectView = z.infer<typeof effectSchema>;

/** An effect that has not been settled, with the key of its work. */
export const openEffectSchema = z.extend(effectSchema, { key: text, waiting_for: maybeText });
export type OpenEffect = z.infer<typeof openEffectSchema>;
const openEffects = z.optional(z.array(openEffectSchema));

/** The API and MCP add it to every answer that has one of these decisions. */
const result = z.optional(resultSchema);

/** Also the answer when an outcome is unknown, so that no caller takes that for success. `result` tells the two apart. */
export const refusalSchema = z.object({
  decision: z.literal("REJECT"),
  result,
  /** What earlier requests have staged under the key. This refusal leaves it as it is. */
  still_kept: openEffects,
  state: reasonState,
  reasons,
  key: maybeText,
  /** The `seq` of the receipt that records it. */
  receipt: z.optional(count),
});
export type RefusalAnswer = z.infer<typeof refusalSchema>;

/** UNCHANGED means that it was so already, and nothing was written. */
export const recordedSchema = z.object({
  decision: z.enum(["RECORDED", "UNCHANGED"]),
  result,
  /** After a stop: what had been sent already, and may still land. It is watched and receipted. */
  in_flight: openEffects,
  /** After a stop: what had landed already, and stays. */
  landed: openEffects,
  /** What was approved earlier, and is tried again because of this request. */
  going_out: openEffects,
  key: maybeText,
  /** The present attempt. */
  handoff_id: maybeText,
  status: z.optional(z.enum(STATES)),
  receipt: z.optional(count),
});
export type Recorded = z.infer<typeof recordedSchema>;

export const answerSchema = z.union([recordedSchema, refusalSchema]);
export type Answer = Recorded | RefusalAnswer;

/** EXECUTED is given only for an effect that was observed. */
export const effectAnswerSchema = z.union([
  z.object({
    decision: z.literal("EXECUTED"),
    result,
    key: text,
    effect: effectSchema,
    receipt: count,
    /** The routine grant that came with the approval, and has begun. */
    grant: maybeText,
    advice: maybeText,
  }),
  z.object({
    decision: z.literal("STAGED"),
    result,
    key: text,
    effect: effectSchema,
    waiting_for: text,
    reasons,
    receipt: count,
    advice: maybeText,
  }),
  refusalSchema,
]);
export type EffectAnswer = z.infer<typeof effectAnswerSchema>;

export const statusSchema = z.object({
  operation_id: text,
  handoff_id: text,
  state: z.enum(STATES),
  cause: text,
  summary: text,
  response: text,
  waiting_for: maybeText,
  attempts: count,
  expected_artifact: maybeText,
  trace_id: maybeText,
  evidence: z.array(z.object({ event: z.enum(EVENTS), time: text, actor: maybeText, reason: maybeText })),
});
export type Status = z.infer<typeof statusSchema>;

/** Where people find what an effect has opened. */
const linkSchema = z.object({ number: count, url: text });
export type Link = z.infer<typeof linkSchema>;

/** The latest news for the receiver. Its words stay out of the chain. */
export const noticeSchema = z.object({
  kind: z.enum([
    "executed",
    "verified",
    "answered",
    "amended",
    "refused",
    "denied",
    "unknown",
    "failed",
    "artifact_requested",
    "released",
    "cancelled",
    "feedback",
    "told",
  ]),
  receipt: count,
  by: maybeText,
  text: maybeText,
  reasons: z.optional(reasons),
  effect: z.optional(effectSchema),
  /** The question that `text` answers. */
  question: maybeText,
  /** What people said before this, and since the receiver last asked, proposed or completed. Oldest first. */
  earlier: z.optional(
    z.array(
      z.object({
        kind: z.enum(["answered", "denied", "feedback", "told"]),
        by: maybeText,
        text: maybeText,
        question: maybeText,
      }),
    ),
  ),
});
export type Notice = z.infer<typeof noticeSchema>;

/** A hold on everything, or with `agent`, the pause of one agent. */
export const holdSchema = z.object({ agent: maybeText, by: text, since: text });
export type HoldView = z.infer<typeof holdSchema>;

export const operationSchema = z.extend(statusSchema, {
  from: text,
  to: text,
  since: text,
  /** What to call work with no ticket, whose key says nothing: its branch, or else what it does. */
  title: maybeText,
  /** Present if it needs a person. `response` says how. */
  need: z.optional(needSchema),
  /** Present while there is something to review: the people whose approval it waits for. */
  reviewers: z.optional(z.array(text)),
  /** The start of the purpose. Absent for work with no packet. */
  purpose: maybeText,
  depends_on: z.optional(z.array(text)),
  parent: maybeText,
  /** The grant that its agent started it under. */
  grant: maybeText,
  /** The broker began it at a first push, and its agent holds it with no claim token. */
  ticketless: z.optional(z.boolean()),
  traceparent: maybeText,
  staged: z.optional(z.array(z.extend(effectSchema, { lacks: reasons }))),
  /** An answer names it by its `id`. */
  question: z.optional(z.object({ id: count, to: text, text })),
  notice: z.optional(noticeSchema),
  pull_request: z.optional(linkSchema),
  escalated: z.optional(z.boolean()),
  /** The person whose grant let its agent start it. */
  sponsor: maybeText,
  /** The hold or the pause that stops it. */
  held: z.optional(holdSchema),
  /** It cannot go on, because its receiver has been revoked. */
  receiver_revoked: z.optional(z.literal(true)),
});
export type OperationView = z.infer<typeof operationSchema>;

export const fileSchema = z.object({ path: text, sha256: text, bytes: count });
export type StoredFile = z.infer<typeof fileSchema>;

/** A handoff's terms, as its receiver needs them. */
export const briefSchema = z.object({
  key: text,
  from: text,
  purpose: text,
  packet_sha256: text,
  expires_at: text,
  expected_artifact: text,
  owned_paths: z.array(text),
  forbidden_paths: z.array(text),
  depends_on: z.array(text),
  traceparent: maybeText,
  files: z.array(fileSchema),
  /** The actions that the broker performs. */
  effects: z.array(
    z.object({
      action: text,
      type: text,
      params: z.record(text, z.unknown()),
      optional: z.boolean(),
      state: z.enum(["open", "staged", "unknown", "executed"]),
      pins: z.optional(pinsSchema),
      output,
    }),
  ),
});
export type Brief = z.infer<typeof briefSchema>;

export const acceptedSchema = z.object({
  decision: z.literal("ACCEPT"),
  result,
  key: text,
  handoff_id: text,
  trace_id: text,
  signature: z.literal("verified"),
  defaults_applied: z.optional(z.array(text)),
  approvals_deferred: z.optional(z.array(text)),
  claim: z.object({ epoch: count }),
  brief: briefSchema,
});
export type ClaimAnswer = z.infer<typeof acceptedSchema> | RefusalAnswer;

const tokens = z.optional(count.check(z.gte(0)));

/** As an agent reports it. Input includes what was read from a cache. */
export const usageSchema = z.strictObject({
  input_tokens: tokens,
  output_tokens: tokens,
  usd: z.optional(z.number().check(z.gte(0), z.lte(10 ** 9))),
});
export type Usage = z.infer<typeof usageSchema>;

/** The sum over the runs of one attempt that reported any. */
const attemptUsageSchema = z.object({ attempt: count, runs: count, ...usageSchema.shape });
export type AttemptUsage = z.infer<typeof attemptUsageSchema>;

const effectProgressSchema = z.object({
  action: text,
  pins: pinsSchema,
  state: z.enum(["staged", "sending", "unknown", "executed"]),
  /** Who has signed for exactly this. */
  approved_by: z.array(text),
});
export type EffectProgress = z.infer<typeof effectProgressSchema>;

export const detailSchema = z.extend(operationSchema, {
  /** For people: the effects that wait or are on their way, and the latest that have landed. */
  progress: z.optional(z.array(effectProgressSchema)),
  /** Present if it was asked for. */
  story: z.optional(storySchema),
  /** How its pull request and that one's checks stood when the broker last looked, in a sentence. */
  pull_request_standing: maybeText,
  /** What the agent said as its latest run ended. Nobody has checked it. */
  last_words: maybeText,
  usage: z.optional(z.array(attemptUsageSchema)),
  brief: z.optional(briefSchema),
  /** The signed packet, as JSON text. */
  packet: maybeText,
  claim: z.optional(z.object({ state: text, epoch: count })),
  handed_in: z.array(fileSchema),
  dependants: z.array(text),
  children: z.array(text),
});
export type OperationDetail = z.infer<typeof detailSchema>;

export const recoveryStepSchema = z.enum(["redeliver", "fence_and_redeliver", "verify", "request_artifact"]);
export type RecoveryStep = z.infer<typeof recoveryStepSchema>;
