import type { Answer } from "../api/views.ts";
import { canonical } from "../protocol/canonical.ts";
import { parseJson } from "../protocol/json.ts";
import type { JsonObject } from "../protocol/values.ts";
import type { Client } from "./client.ts";

export interface ReadRegistry {
  version: number;
  document: JsonObject;
}

export async function readRegistry(client: Client): Promise<ReadRegistry> {
  const { version, registry } = await client.call("registry", {});
  return { version, document: parseJson(registry) as JsonObject };
}

/** Replaces the registry, unless somebody else has since `present` was read. `tokens` are digests of new ones. */
export function editRegistry(
  client: Client,
  present: ReadRegistry,
  next: unknown,
  tokens?: [string, string][],
): Promise<Answer> {
  return client.callSigned("applyRegistry", { registry: canonical(next), tokens }, present.version);
}
