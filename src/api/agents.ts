// What the console asks of a broker to show agents, and to start again what has been stopped.
import * as z from "zod/mini";
import { nameSchema } from "../protocol/scalars.ts";
import { grantViewSchema } from "./effects.ts";
import { endpoint, proofSchema, statementText } from "./endpoint.ts";
import { answerSchema, holdSchema, operationSchema, pinsSchema } from "./views.ts";

const text = z.string();
const maybeText = z.optional(text);

/** A hold or a pause that is in force. A signature that ends it names its `id`. */
export const holdInForceSchema = z.extend(holdSchema, { id: text, restored: z.boolean() });
export type HoldInForce = z.infer<typeof holdInForceSchema>;

const refusedSchema = z.object({
  receipt: z.int(),
  time: text,
  /** The receipt's kind, which says what was asked for. */
  kind: text,
  key: maybeText,
  /** The effect's action, type and pins, as far as they were known. */
  effect: z.optional(pinsSchema),
  codes: z.array(text),
});
export type Refused = z.infer<typeof refusedSchema>;

const agentSchema = z.object({
  name: text,
  /** It is not in the registry. It is listed only if it was asked for by name, or is still paused. */
  is_absent: z.boolean(),
  /** When it last made a request that a broker authenticated, to within a minute. */
  seen_at: maybeText,
  /** Open work that it receives or has passed on, with what needs a person first. */
  work: z.array(operationSchema),
  has_more_work: z.boolean(),
  /** Those that still let it do something. */
  grants: z.array(grantViewSchema),
  has_more_grants: z.boolean(),
  tools: z.array(z.object({ name: text, is_read: z.boolean(), is_suspended: z.optional(z.boolean()) })),
  /** Newest first. */
  refusals: z.array(refusedSchema),
});
export type AgentView = z.infer<typeof agentSchema>;

const resumption = { agent: z.optional(nameSchema), hold: text.check(z.maxLength(64)) };

/** What a passkey signs to end a hold or a pause: the text that `waybill resume` signs with a key. */
export const resumeText = (
  broker: string,
  { agent, hold }: { agent?: string | undefined; hold: string },
  registryVersion: number,
) => statementText(broker, "resume", { agent, hold, registry_confirmed: false }, registryVersion);

export const AGENT_CALLS = {
  agents: endpoint(
    "GET /v1/console/agents",
    "Describe the agents in the order of their names, or one of them at more length",
    z.strictObject({ name: z.optional(nameSchema), after: z.optional(nameSchema) }),
    z.object({
      agents: z.array(agentSchema),
      next: maybeText,
      /** Present if refusals before this time were not looked for. */
      refusals_since: maybeText,
    }),
  ),
  resumeWithPasskey: endpoint(
    "POST /v1/console/resume",
    "Lift a hold or end a pause, on the signature of a passkey that was enrolled for that",
    z.strictObject({
      ...resumption,
      proof: z.extend(proofSchema, {
        webauthn: z.strictObject({ authenticator_data: text, client_data_json: text }),
      }),
    }),
    answerSchema,
  ),
};
