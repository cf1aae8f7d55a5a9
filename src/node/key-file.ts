import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from "node:crypto";
import * as z from "zod/mini";
import { canonical } from "../protocol/canonical.ts";
import { BASE64URL_32_BYTES, toBase64url } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { isObject } from "../protocol/values.ts";
import { builtinCrypto, fromBase64url, type PrivateKey } from "./crypto.ts";
import { readJson } from "./files.ts";

/** The public half stays readable, so that a sealed key can be registered without its passphrase. */
export interface SealedKey {
  agent: string;
  kid: string;
  alg: "Ed25519";
  public_key: string;
  sealed: { scheme: typeof SCHEME; salt: string; iv: string; ciphertext: string; tag: string };
}

export type StoredKey = PrivateKey | SealedKey;

export interface PublicEntry {
  kid: string;
  alg: "Ed25519";
  public_key: string;
}

/** The name fixes the cost, so a file cannot ask for more memory or for less work. */
const SCHEME = "scrypt-17-8-1+aes-256-gcm";
const SCRYPT_COST = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 };
const GCM = { authTagLength: 16 };

const text = z.string().check(z.minLength(1));
const names = { agent: text, kid: text, alg: z.literal("Ed25519") };
const keyBytes = z
  .string()
  .check(z.refine((key) => toBase64url(key, BASE64URL_32_BYTES), "expected 32 bytes in base64url"));
const privateKeySchema = z.object({ ...names, private_key: keyBytes });
const sealedKeySchema = z.object({
  ...names,
  public_key: keyBytes,
  sealed: z.object({ scheme: z.literal(SCHEME), salt: text, iv: text, ciphertext: text, tag: text }),
});

export const storedKeySchema: z.ZodMiniType<StoredKey> = z.union([privateKeySchema, sealedKeySchema]);

export function isSealed(stored: StoredKey): stored is SealedKey {
  return "sealed" in stored;
}

/** What a registry lists under the agent's `keys`. */
export function publicEntry(key: StoredKey): PublicEntry {
  const publicKey = isSealed(key) ? key.public_key : builtinCrypto.signer(key).publicKey;
  return { kid: key.kid, alg: key.alg, public_key: publicKey };
}

/** Keyboards spell an accented letter in more than one way. */
const stretch = (passphrase: string, salt: Buffer) =>
  scryptSync(passphrase.normalize("NFKC"), salt, 32, SCRYPT_COST);

/** The readable members are authenticated too, so a key cannot be relabelled. */
const labelOf = ({ agent, kid, public_key }: Omit<SealedKey, "sealed">) =>
  Buffer.from(canonical({ agent, kid, public_key }));

export function sealKey(key: PrivateKey, passphrase: string): SealedKey {
  if (passphrase === "") throw new WaybillError("passphrase_empty", "a passphrase cannot be empty");
  const label = { agent: key.agent, ...publicEntry(key) };
  const [salt, iv] = [randomBytes(16), randomBytes(12)];
  const cipher = createCipheriv("aes-256-gcm", stretch(passphrase, salt), iv, GCM).setAAD(labelOf(label));
  const ciphertext = Buffer.concat([cipher.update(fromBase64url(key.private_key)), cipher.final()]);
  return {
    ...label,
    sealed: {
      scheme: SCHEME,
      salt: salt.toString("base64url"),
      iv: iv.toString("base64url"),
      ciphertext: ciphertext.toString("base64url"),
      tag: cipher.getAuthTag().toString("base64url"),
    },
  };
}

/** A key that is not sealed comes back as it is. */
export function unsealKey(stored: StoredKey, passphrase: string): PrivateKey {
  if (!isSealed(stored)) return stored;
  const { agent, kid, alg, sealed } = stored;
  const secret = stretch(passphrase, fromBase64url(sealed.salt));
  try {
    const decipher = createDecipheriv("aes-256-gcm", secret, fromBase64url(sealed.iv), GCM);
    decipher.setAAD(labelOf(stored)).setAuthTag(fromBase64url(sealed.tag));
    const seed = Buffer.concat([decipher.update(fromBase64url(sealed.ciphertext)), decipher.final()]);
    return { agent, kid, alg, private_key: seed.toString("base64url") };
  } catch (cause) {
    const message = `wrong passphrase for key ${kid}, or its file was edited`;
    throw new WaybillError("passphrase_wrong", message, { cause });
  }
}

/** Takes a key file, or an identity file, whose `key` member is one. */
export function readKeyFile(path: string): StoredKey {
  const document = readJson(path, "the key file");
  const key = isObject(document) && isObject(document.key) ? document.key : document;
  const schema = isObject(key) && "sealed" in key ? sealedKeySchema : privateKeySchema;
  const fail = (fault: string) => new WaybillError("key_malformed", `${path} is not a private key: ${fault}`);
  return parseWith<StoredKey>(schema, key, fail);
}
