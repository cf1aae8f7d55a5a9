import * as z from "zod/mini";
import { keySchema } from "../protocol/scalars.ts";
import { endpoint } from "./endpoint.ts";
import { effectAnswerSchema } from "./views.ts";
import { claimTokenSchema } from "./work.ts";

const text = z.string();
const object = z.record(text, z.unknown());

/** Something that an agent calls by name, with arguments: a tool of an MCP server, a named command or an endpoint. */
const callableSchema = z.object({
  name: text,
  description: text,
  input_schema: object,
  /** A read passes straight through. Any other call is an effect. */
  is_read: z.boolean(),
  is_suspended: z.optional(z.boolean()),
  /** The `tool` and `params` of an action that plans it. */
  type: text,
  target: object,
});
export type Callable = z.infer<typeof callableSchema>;

/** `output` is in MCP's form. With `isError` in it, the tool has answered that it failed. */
const readSchema = z.object({ decision: z.literal("READ"), output: object });

export const CALLS = {
  tools: endpoint(
    "GET /v1/tools",
    "List the operator's tools and endpoints: for an agent, those that it may call",
    z.strictObject({}),
    z.object({ tools: z.array(callableSchema) }),
  ),
  call: endpoint(
    "POST /v1/calls",
    "Call a tool. A read is answered at once, and any other call is proposed as an effect",
    z.strictObject({
      name: text.check(z.maxLength(200)),
      params: z.optional(object),
      /** The first of these handoffs that plans the call takes it. With none, it has no ticket. */
      claims: z.optional(
        z.array(z.strictObject({ key: keySchema, claim_token: claimTokenSchema })).check(z.maxLength(100)),
      ),
      /** It is refused if none of them does. */
      only_planned: z.optional(z.boolean()),
    }),
    z.union([readSchema, effectAnswerSchema]),
  ),
};
