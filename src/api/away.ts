import * as z from "zod/mini";
import { grantViewSchema } from "./effects.ts";
import { endpoint } from "./endpoint.ts";
import { descriptionSchema, fileTextSchema } from "./review.ts";
import { answerSchema, pinsSchema } from "./views.ts";

const text = z.string();
const count = z.int();
const receipt = z.coerce.number().check(z.multipleOf(1), z.gte(1));

export const LANDINGS_A_PAGE = 100;

/** What let an effect land, when no person had reviewed it. */
const authoritySchema = z.discriminatedUnion("by", [
  z.object({
    by: z.literal("grant"),
    id: text,
    signer: text,
    /** As it is now. */
    grant: z.optional(grantViewSchema),
  }),
  /** People who approved it before it was proposed, or without naming all of it. */
  z.object({ by: z.literal("advance_approval"), approvers: z.array(text) }),
  z.object({ by: z.literal("agent_approval"), approvers: z.array(text) }),
  /** Its agent's policy asks for no approval. */
  z.object({ by: z.literal("policy") }),
  /** It happened in the time that a restore lost. */
  z.object({ by: z.literal("unknown") }),
]);
export type Authority = z.infer<typeof authoritySchema>;

const landingSchema = z.object({
  /** The receipt that records it. */
  receipt: count,
  time: text,
  key: text,
  agent: text,
  effect: z.object({ action: text, type: text, pins: pinsSchema }),
  /** For a push. */
  size: z.optional(z.object({ commits: count, added: z.optional(count), deleted: z.optional(count) })),
  link: z.optional(z.object({ number: count, url: text })),
  authority: authoritySchema,
});
export type Landing = z.infer<typeof landingSchema>;

const contentSchema = z.object({
  /** What it changed, as a review would have shown it. */
  description: z.optional(descriptionSchema),
  /** What its target answered. */
  output: z.optional(z.record(text, z.unknown())),
  /** What cannot be shown and why, in whole sentences. */
  lack: z.optional(text),
});
export type LandedContent = z.infer<typeof contentSchema>;

/** What landed with no review. These are part of the console's API. */
export const AWAY = {
  unseenCount: endpoint(
    "GET /v1/console/unseen/count",
    "Count what landed with no review, and the caller has not marked as seen",
    z.strictObject({}),
    z.object({ count }),
  ),
  unseen: endpoint(
    "GET /v1/console/unseen",
    "List what landed with no review, and the caller has not marked as seen, oldest first",
    z.strictObject({ after: z.optional(receipt) }),
    z.object({
      landings: z.array(landingSchema),
      count,
      /** The last receipt of the chain that was looked at. */
      as_of: count,
      next: z.optional(count),
      /** When the latest landing that the caller has marked as seen happened. */
      seen_until: z.optional(text),
    }),
  ),
  markSeen: endpoint(
    "POST /v1/console/unseen/seen",
    "Mark as seen the oldest unseen landings, as far as each is among these receipts",
    z.strictObject({ receipts: z.array(count).check(z.maxLength(LANDINGS_A_PAGE)) }),
    answerSchema,
  ),
  landed: endpoint(
    "GET /v1/console/landed",
    "Show what an effect that has landed changed",
    z.strictObject({ receipt }),
    contentSchema,
  ),
  landedFile: endpoint(
    "GET /v1/console/landed/file",
    "Read a file as a commit that has landed has it",
    z.strictObject({ receipt, commit: text.check(z.maxLength(64)), path: text.check(z.maxLength(4096)) }),
    fileTextSchema,
  ),
};
