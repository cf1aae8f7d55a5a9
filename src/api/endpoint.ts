import * as z from "zod/mini";
import { canonical } from "../protocol/canonical.ts";
import { signedText } from "../protocol/signatures.ts";

export interface Endpoint<Input = unknown, Output = unknown> {
  method: "GET" | "POST";
  /** Members of the input that are named here go in the path; the rest are the query or the JSON body. */
  path: string;
  summary: string;
  input: z.ZodMiniType<Input>;
  output: z.ZodMiniType<Output>;
}

export function endpoint<Input, Output>(
  route: `${Endpoint["method"]} /${string}`,
  summary: string,
  input: z.ZodMiniType<Input>,
  output: z.ZodMiniType<Output>,
): Endpoint<Input, Output> {
  const [method, path = ""] = route.split(" ");
  return { method: method === "GET" ? "GET" : "POST", path, summary, input, output };
}

/** As the `Prefer` header of a POST about one key, it adds `detail` to the answer: what `show` says just after. */
export const WITH_DETAIL = "return=representation";

/** A bearer token alone changes nobody's rights: such a request also carries its sender's signature. */
export const proofSchema = z.strictObject({ kid: z.string(), registry_version: z.int(), sig: z.string() });

export type Proof = z.infer<typeof proofSchema>;

/**
 * What a proof signs. It holds for one broker and one version of its registry. A request that leaves the
 * registry as it is must name in its input what it uses up, or it could be replayed.
 */
export function statementText(
  broker: string,
  request: string,
  input: object,
  registryVersion: number,
): string {
  return signedText("statement", canonical({ broker, request, input, registry_version: registryVersion }));
}

export const errorSchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
