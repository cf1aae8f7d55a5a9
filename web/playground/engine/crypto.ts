import { ed25519 } from "@noble/curves/ed25519.js";
import { p256 } from "@noble/curves/nist.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { type Crypto, refusingSmallOrder, type Signer } from "../../../src/protocol/crypto.ts";

const UNCOMPRESSED_POINT = Uint8Array.of(4);

const bytesOf = (data: string | Uint8Array) => (typeof data === "string" ? utf8ToBytes(data) : data);

const decode = (base64url: string) =>
  Uint8Array.from(atob(base64url.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));

const encode = (bytes: Uint8Array) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

/** The rules are synchronous, and the browser's own cryptography is not. */
export const browserCrypto: Required<Omit<Crypto, "verifyRs256">> = {
  sha256: (data) => bytesToHex(sha256(bytesOf(data))),
  // noble's equation is multiplied by the cofactor, so it needs the nonce point held to the prime-order group.
  verifyEd25519: refusingSmallOrder(
    (publicKey, message, signature) =>
      ed25519.verify(decode(signature), bytesOf(message), decode(publicKey), { zip215: false }) &&
      ed25519.Point.fromBytes(decode(signature).subarray(0, 32)).isTorsionFree(),
  ),
  verifyEs256: (publicKey, message, signature) =>
    p256.verify(decode(signature), bytesOf(message), concatBytes(UNCOMPRESSED_POINT, decode(publicKey)), {
      lowS: false,
    }),
};

/** The key that examples/make.js derives for this name. Anybody can work it out. */
export function exampleSigner(agent: string): Signer {
  const seed = sha256(utf8ToBytes(`waybill example key for ${agent}`));
  return {
    agent,
    kid: `${agent}-example`,
    publicKey: encode(ed25519.getPublicKey(seed)),
    sign: (message) => encode(ed25519.sign(bytesOf(message), seed)),
  };
}

export const newClaimToken = () => `ct_${encode(randomBytes(24))}`;
