import * as z from "zod/mini";
import { lifecycleLimitsSchema } from "./policy.ts";
import { keySchema, sha256Schema, traceparentSchema } from "./scalars.ts";

/** `handoff.waybill`: signed terms that only a Waybill broker reads. Strict, so that none goes unenforced. */
export const extensionSchema = z.strictObject({
  issued_at: z.optional(z.string()),
  /** When the broker's ledger was last restored. It shows that the packet was signed since. */
  restored_at: z.optional(z.string()),
  /** The `expected_artifact`. */
  expect: z.optional(z.string().check(z.minLength(1), z.maxLength(1024))),
  /** The handoff under which an agent passes this work on. */
  parent: z.optional(keySchema),
  /** The grant under which an agent has written this for itself. */
  grant: z.optional(keySchema),
  /** The broker wrote this under that grant. Its one action repeats, as often as the grant has uses. */
  ticketless: z.optional(z.literal(true)),
  /** The `packet_sha256` of the packet that this one replaces. */
  amends: z.optional(sha256Schema),
  /** Planned actions that the work may end without. */
  optional_actions: z.optional(z.array(z.string())),
  /** Kinds of effect that its receiver may ask for beyond the plan, at the target of its pushes. */
  on_request: z.optional(z.array(z.string()).check(z.maxLength(20))),
  limits: z.optional(lifecycleLimitsSchema),
  /** The span that delegated it. */
  traceparent: z.optional(traceparentSchema),
});

export type Extension = z.infer<typeof extensionSchema>;
