import * as z from "zod/mini";
import { BASE64URL_32_BYTES, isSmallOrder, toBase64url } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { PublicKey } from "../protocol/registry.ts";
import { parseWith } from "../protocol/schema.ts";
import { distinct, isObject, type JsonObject, own } from "../protocol/values.ts";

/** The format's name for a broker that the trust file does not name. */
const DEFAULT_BROKER = "synthe-broker";

export interface ChainKey extends PublicKey {
  kid: string;
  alg: "Ed25519";
}

/** Whose chain it is, and the keys that may sign its next receipt. */
export interface Trust {
  broker: string;
  keys: readonly ChainKey[];
}

const publicKeySchema = z.pipe(
  z.pipe(
    z.string(),
    z.transform((text) => toBase64url(text, BASE64URL_32_BYTES) ?? ""),
  ),
  z.string().check(
    z.refine((key) => key !== "", { error: "expected 32 bytes as base64url", abort: true }),
    z.refine((key) => !isSmallOrder(key), "it is a small-order key, under which anyone can sign"),
  ),
);

export const chainKeySchema = z.pipe(
  z.object({
    kid: z.string().check(z.minLength(1)),
    alg: z.optional(z.literal("Ed25519")),
    public_key: publicKeySchema,
  }),
  z.transform(({ kid, public_key }): ChainKey => ({ kid, alg: "Ed25519", publicKey: public_key })),
);

const signerSchema = z.object({ keys: z.array(chainKeySchema).check(z.minLength(1)) });

const unusable = (fault: string) =>
  new WaybillError("trust_malformed", `the trust file is unusable: ${fault}`);

/**
 * Reads a broker's public key file, or a registry in which `broker` names the signer.
 * Throws `trust_malformed`, naming the field.
 */
export function readTrust(document: unknown, broker?: string): Trust {
  if (!isObject(document)) throw unusable("it is not a JSON object");
  if ("private_key" in document) throw unusable("it holds a private key; use the broker's public key file");
  return "agents" in document
    ? fromRegistry(document, broker ?? DEFAULT_BROKER)
    : fromKeyFile(document, broker);
}

function fromKeyFile(document: JsonObject, wanted: string | undefined): Trust {
  const named = parseWith(z.object({ broker: z.optional(z.string()) }), document, unusable).broker;
  const broker = wanted ?? named ?? DEFAULT_BROKER;
  if (named !== undefined && named !== broker) throw unusable(`it is the key of ${named}, not of ${broker}`);
  return { broker, keys: [parseWith(chainKeySchema, document, unusable)] };
}

function fromRegistry({ agents }: JsonObject, broker: string): Trust {
  const entry = isObject(agents) ? own(agents, broker) : undefined;
  if (entry === undefined) throw unusable(`the registry lists no ${broker}; name the signer with --broker`);
  const { keys } = parseWith(signerSchema, entry, (fault) => unusable(`agents.${broker}: ${fault}`));
  if (distinct(keys.map(({ kid }) => kid)).length < keys.length) {
    throw unusable(`agents.${broker}: two keys have the same kid`);
  }
  return { broker, keys };
}
