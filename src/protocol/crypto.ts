/**
 * The cryptography that the pure rules are handed. Text is hashed and signed as UTF-8.
 * Keys and signatures are unpadded base64url of the right length.
 */
export interface Crypto {
  /** Lowercase hex. */
  sha256(data: string | Uint8Array): string;
  /** Absent only on a runtime with no Ed25519. */
  verifyEd25519?: Verify;
  /** P-256 with SHA-256. The key is x‖y and the signature r‖s, with s high or low. Passkeys sign bytes. */
  verifyEs256?: (publicKey: string, message: string | Uint8Array, signature: string) => boolean;
  /** RSASSA-PKCS1-v1_5 with SHA-256, for passkeys only. The key is its modulus, and its exponent 65537. */
  verifyRs256?: Crypto["verifyEs256"];
}

export type Verify = (publicKey: string, message: string, signature: string) => boolean;

/** An Ed25519 key that can sign. The private half stays inside. */
export interface Signer {
  agent: string;
  kid: string;
  publicKey: string;
  sign(message: string): string;
}

/** The last character of each leaves its spare bits zero, so the bytes have one spelling. */
export const BASE64URL_32_BYTES = /^[\w-]{42}[AEIMQUYcgkosw048]$/;
export const BASE64URL_64_BYTES = /^[\w-]{85}[AQgw]$/;

/** An RSA modulus or signature, of 2,048 to 4,096 bits. */
export const BASE64URL_RSA = /^[\w-]{342,683}$/;

/** Base64 in either alphabet, padded or not, as unpadded base64url; undefined unless it has this shape. */
export function toBase64url(value: unknown, shape: RegExp): string | undefined {
  if (typeof value !== "string" || value.length > 700) return undefined;
  const text = value
    .replace(/={1,2}$/, "")
    .replaceAll("+", "-")
    .replaceAll("/", "_");
  return shape.test(text) ? text : undefined;
}

/** Refuses a small-order key or nonce point, as sodium does and other libraries do not. */
export function refusingSmallOrder(verify: Verify): Verify {
  // The first 43 characters of a signature spell its point.
  return (publicKey, message, signature) =>
    !isSmallOrder(publicKey) &&
    !isSmallOrder(signature.slice(0, 43)) &&
    verify(publicKey, message, signature);
}

const FIELD_PRIME = 2n ** 255n - 19n;
const Y_OF_ORDER_8 = 0x05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826n;
const SMALL_ORDER_Y = [0n, 1n, FIELD_PRIME - 1n, Y_OF_ORDER_8, FIELD_PRIME - Y_OF_ORDER_8];

/** Anyone can forge a signature under such an Ed25519 key, and some libraries accept it. */
export function isSmallOrder(publicKey: string): boolean {
  const bytes = [...atob(publicKey.replaceAll("-", "+").replaceAll("_", "/"))];
  const encoded = bytes.reduceRight((sum, byte) => (sum << 8n) + BigInt(byte.charCodeAt(0)), 0n);
  return SMALL_ORDER_Y.includes(BigInt.asUintN(255, encoded) % FIELD_PRIME);
}
