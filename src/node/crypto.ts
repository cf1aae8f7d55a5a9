import {
  createPrivateKey,
  createPublicKey,
  hash,
  type KeyObject,
  randomBytes,
  sign,
  verify,
} from "node:crypto";
import { type Crypto, refusingSmallOrder, type Signer } from "../protocol/crypto.ts";

/** A key file's content. `private_key` is the 32-byte seed. */
export interface PrivateKey {
  agent: string;
  kid: string;
  alg: "Ed25519";
  private_key: string;
}

export interface CryptoSuite extends Crypto {
  signer(key: PrivateKey): Signer;
}

export const fromBase64url = (text: string) => Buffer.from(text, "base64url");

const PKCS8_ED25519_HEADER = Buffer.from("302e020100300506032b657004220420", "hex");

function ed25519Key(publicKey: string): KeyObject {
  return createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: publicKey } });
}

function verifyEs256(publicKey: string, message: string | Uint8Array, signature: string): boolean {
  const point = fromBase64url(publicKey);
  const [x, y] = [point.subarray(0, 32).toString("base64url"), point.subarray(32).toString("base64url")];
  try {
    const key = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
    return verify(
      "sha256",
      Buffer.from(message),
      { key, dsaEncoding: "ieee-p1363" },
      fromBase64url(signature),
    );
  } catch {
    // Not a point on the curve, so it has signed nothing.
    return false;
  }
}

function verifyRs256(modulus: string, message: string | Uint8Array, signature: string): boolean {
  try {
    const key = createPublicKey({ format: "jwk", key: { kty: "RSA", n: modulus, e: "AQAB" } });
    const isLongEnough = (key.asymmetricKeyDetails?.modulusLength ?? 0) >= 2048;
    return isLongEnough && verify("sha256", Buffer.from(message), key, fromBase64url(signature));
  } catch {
    return false;
  }
}

/** Ready at once, so it suits commands that sign or verify a few times and exit. */
export const builtinCrypto: CryptoSuite = {
  sha256: (data) => hash("sha256", data),
  verifyEd25519: refusingSmallOrder((publicKey, message, signature) =>
    verify(null, Buffer.from(message), ed25519Key(publicKey), fromBase64url(signature)),
  ),
  verifyEs256,
  verifyRs256,
  signer({ agent, kid, private_key }) {
    const der = Buffer.concat([PKCS8_ED25519_HEADER, fromBase64url(private_key)]);
    const key = createPrivateKey({ key: der, format: "der", type: "pkcs8" });
    const publicKey = String(createPublicKey(key).export({ format: "jwk" }).x);
    return {
      agent,
      kid,
      publicKey,
      sign: (message) => sign(null, Buffer.from(message), key).toString("base64url"),
    };
  },
};

export function generateKey(agent: string, kid = `${agent}-1`): PrivateKey {
  return { agent, kid, alg: "Ed25519", private_key: randomBytes(32).toString("base64url") };
}

/** `ct` for a claim, `wb` for an identity, `wbr` for a run and `inv` for an invitation. The prefix lets scanners find leaks. */
export function newToken(prefix: "ct" | "wb" | "wbr" | "inv"): string {
  return `${prefix}_${randomBytes(24).toString("base64url")}`;
}
