import * as z from "zod/mini";
import { durationSchema } from "../../protocol/scalars.ts";

const text = z.string().check(z.minLength(1));
const template = z
  .string()
  .check(
    z.regex(
      /^\/(?:[!$-;=?-[\]_a-z~]|\{\w+\})*$/,
      "expected a path that starts with /, with {name} for each parameter",
    ),
  );
const status = z.int().check(z.gte(100), z.lte(599));

/** A request that the operator allows. An agent supplies only the parameters. */
export const endpointSchema = z.strictObject({
  origin: z
    .string()
    .check(
      z.refine(
        (url) => /^https?:/.test(url) && URL.parse(url)?.origin === url,
        "expected an origin such as https://api.example.com",
      ),
    ),
  method: z.enum(["POST", "PUT", "PATCH", "DELETE"]),
  path: template,
  /** A JSON Schema for the parameters that are not in the path, which make up the body. Without one there is no body. */
  body_schema: z.optional(z.record(z.string(), z.unknown())),
  body_format: z.optional(z.enum(["json", "form", "form-repeated"])),
  headers: z.optional(z.record(z.string().check(z.regex(/^[\w-]+$/)), z.string().check(z.regex(/^[ -~]*$/)))),
  credential_file: z.optional(text),
  /** The header that carries the credential as it is. By default it goes as a bearer token. */
  credential_header: z.optional(text),
  /** `response` takes a 2xx answer as the result. Otherwise this is read, and may also use `{idempotency_key}`. */
  confirm: z.union([
    z.literal("response"),
    z.strictObject({ path: template, status: z.optional(status), contains: z.optional(text) }),
  ]),
  /** Declares that the endpoint does a repeated Idempotency-Key's work only once. */
  honours_idempotency_key: z.optional(z.boolean()),
  /** What agents are told that it does, where it is among their tools. */
  description: z.optional(text),
  /** The agent is given the body of the answer. It is off by default, since that may hold what the agent must not see. */
  return_body: z.optional(z.boolean()),
  agents: z.optional(z.array(text)),
  approvers: z.optional(z.array(text)),
  timeout: z.optional(durationSchema),
});

export type EndpointSettings = z.infer<typeof endpointSchema>;
