import * as z from "zod/mini";
import { BASE64URL_32_BYTES, BASE64URL_64_BYTES, isSmallOrder, toBase64url } from "./crypto.ts";
import { WaybillError } from "./errors.ts";
import { PASSKEY_ALGORITHMS, type Passkey } from "./passkey.ts";
import { mergePolicy, type Policy, type PolicyLayer, patternFaults, policyLayerSchema } from "./policy.ts";
import { parseWith } from "./schema.ts";
import { isAbsent, isFalsy, isObject, type JsonObject } from "./values.ts";

export interface PublicKey {
  kid: unknown;
  alg: "Ed25519" | "ES256";
  /** Unpadded base64url. */
  publicKey: string;
}

export interface Agent {
  isHuman: boolean;
  isOperator: boolean;
  isAlias: boolean;
  /** The usable keys only, and no passkey. */
  keys: PublicKey[];
  passkeys: Passkey[];
  /** The ceiling on what this agent receives. */
  policy: Policy;
}

/** A registry that has been validated, with each receiver's policy merged. */
export class Registry {
  readonly agents: ReadonlyMap<string, Agent>;
  /** The policy for a receiver that is not listed. */
  readonly basePolicy: Policy;

  constructor(agents: ReadonlyMap<string, Agent>, basePolicy: Policy) {
    this.agents = agents;
    this.basePolicy = basePolicy;
  }

  policyFor(receiver: unknown): Policy {
    return (typeof receiver === "string" && this.agents.get(receiver)?.policy) || this.basePolicy;
  }
}

const agentSchema = z.object({
  kind: z.optional(z.unknown()),
  operator: z.nullish(z.boolean()),
  alias_of: z.optional(z.unknown()),
  keys: z.nullish(z.array(z.unknown())),
  policy: z.nullish(policyLayerSchema),
});

const malformed = (fault: string) =>
  new WaybillError("registry_malformed", `the registry is malformed: ${fault}`);

function usableKey(name: string, entry: unknown): PublicKey[] {
  if (!isObject(entry)) return [];
  const { kid, alg = "Ed25519" } = entry;
  if (alg !== "Ed25519" && alg !== "ES256") return [];
  const publicKey = toBase64url(entry.public_key, alg === "ES256" ? BASE64URL_64_BYTES : BASE64URL_32_BYTES);
  if (publicKey === undefined) return [];
  if (alg === "Ed25519" && isSmallOrder(publicKey)) {
    throw malformed(`agents.${name}.keys: ${String(kid)} is a small-order key, under which anyone can sign`);
  }
  return [{ kid, alg, publicKey }];
}

const webauthnSchema = z.object({
  rp_id: z.string(),
  origin: z.string(),
  credential_id: z.string(),
  may: z.optional(z.array(z.string())),
});

const isPasskey = (entry: unknown): entry is JsonObject => isObject(entry) && "webauthn" in entry;

function usablePasskey(name: string, entry: JsonObject): Passkey[] {
  const {
    rp_id,
    origin,
    credential_id,
    may = [],
  } = parseWith(webauthnSchema, entry.webauthn, (fault) =>
    malformed(`agents.${name}.keys: webauthn: ${fault}`),
  );
  const { kid, alg } = entry;
  if (alg !== "ES256" && alg !== "RS256") return [];
  const publicKey = toBase64url(entry.public_key, PASSKEY_ALGORITHMS[alg].shape);
  return publicKey ? [{ kid, alg, may, publicKey, rpId: rp_id, origin, credentialId: credential_id }] : [];
}

function assertNoRevocationList(document: JsonObject): void {
  if (isObject(document.revocation) && !isFalsy(document.revocation.revoked_kids)) {
    throw malformed(
      "revocation: a list of revoked keys is not read; remove those keys from their agents instead",
    );
  }
}

const isRule = (name: string) => Object.hasOwn(policyLayerSchema.shape, name);

/** Other members are ignored, so a rule beside `policy`, or under a misspelling of it, would go unenforced. */
function assertNoStrayRule(holder: unknown, place: string): void {
  for (const [name, value] of Object.entries(isObject(holder) ? holder : {})) {
    if (name === "policy" || name === "agents") continue;
    const stray = [name, ...Object.keys(isObject(value) ? value : {})].find(isRule);
    if (stray) throw malformed(`${place}${name}: ${stray} is a rule, and is read only in ${place}policy`);
  }
}

/** Throws `registry_malformed`, naming the field. `floor` is a layer that applies beneath the file's own. */
export function parseRegistry(document: unknown, floor?: PolicyLayer): Registry {
  if (!isObject(document)) throw malformed("it is not a JSON object");
  const { agents = {}, policy } = document;
  if (!isObject(agents)) throw malformed("agents: expected an object");
  assertNoRevocationList(document);
  assertNoStrayRule(document, "");
  for (const [name, entry] of Object.entries(agents)) assertNoStrayRule(entry, `agents.${name}.`);
  const top = isAbsent(policy)
    ? {}
    : parseWith(policyLayerSchema, policy, (fault) => malformed(`policy: ${fault}`));
  const layers = floor ? [floor, top] : [top];
  const entries = Object.entries(agents).map(([name, entry]) => ({
    name,
    ...parseWith(agentSchema, entry, (fault) => malformed(`agents.${name}: ${fault}`)),
  }));
  const hasKeys = entries.some(({ keys }) => !isFalsy(keys));
  const basePolicy = mergePolicy(layers, hasKeys);
  const parsed = entries.map((entry): [string, Agent] => [
    entry.name,
    {
      isHuman: entry.kind === "human",
      isOperator: entry.operator === true,
      isAlias: !isFalsy(entry.alias_of),
      keys: (entry.keys ?? []).flatMap((key) => (isPasskey(key) ? [] : usableKey(entry.name, key))),
      passkeys: (entry.keys ?? []).filter(isPasskey).flatMap((key) => usablePasskey(entry.name, key)),
      policy: entry.policy ? mergePolicy([...layers, entry.policy], hasKeys) : basePolicy,
    },
  ]);
  return new Registry(new Map(parsed), basePolicy);
}

const layersSchema = z.object({
  policy: z.nullish(policyLayerSchema),
  agents: z.optional(z.record(z.string(), agentSchema)),
});

function patternFaultsIn(document: unknown): string[] {
  const { policy, agents = {} } = parseWith(layersSchema, document, malformed);
  return [
    ...patternFaults(policy ?? {}).map((fault) => `policy.${fault}`),
    ...Object.entries(agents).flatMap(([name, agent]) =>
      patternFaults(agent.policy ?? {}).map((fault) => `agents.${name}.policy.${fault}`),
    ),
  ];
}

/**
 * Throws `registry_malformed` if `next` brings in a misspelt pattern. One that is in force may stay, so that it
 * never stands in the way of another change, such as removing a key.
 */
export function assertNewPatternsSound(next: unknown, present: unknown): void {
  const known = new Set(patternFaultsIn(present));
  const fault = patternFaultsIn(next).find((each) => !known.has(each));
  if (fault) throw malformed(fault);
}

/** With no kid, a lone key is meant; among several, the signer must say which. */
export function chooseKey<Key extends { kid: unknown }>(
  keys: readonly Key[],
  kid: unknown,
): Key | "ambiguous" | undefined {
  if (!isAbsent(kid)) return keys.find((key) => key.kid === kid);
  return keys.length > 1 ? "ambiguous" : keys[0];
}
