import { BASE64URL_64_BYTES, BASE64URL_RSA, type Crypto, toBase64url } from "./crypto.ts";
import { parseJson } from "./json.ts";
import { isObject, type JsonObject } from "./values.ts";

/** What a passkey may do beside approving. Its owner's key signs for each at enrolment, and absent means no. */
export const PASSKEY_POWERS = ["sign_in", "routine_grant", "resume"] as const;
export type PasskeyPower = (typeof PASSKEY_POWERS)[number];

/** How many approvals one prompt can give. */
export const MAX_TOGETHER = 32;

/** For each algorithm: its number in COSE, the shape of its keys and signatures, and what verifies them. */
export const PASSKEY_ALGORITHMS = {
  ES256: { cose: -7, shape: BASE64URL_64_BYTES, verifier: "verifyEs256" },
  RS256: { cose: -257, shape: BASE64URL_RSA, verifier: "verifyRs256" },
} as const;

/** A key inside a WebAuthn authenticator. It signs at one page only. */
export interface Passkey {
  kid: unknown;
  alg: keyof typeof PASSKEY_ALGORITHMS;
  may: readonly string[];
  publicKey: string;
  rpId: string;
  origin: string;
  credentialId: string;
}

/** Authenticator data starts with the digest of the RP id, a byte of flags and a four-byte counter. */
const FLAGS_AT = 32;
const SHORTEST_DATA = 37;
const USER_PRESENT_AND_VERIFIED = 0b101;

const hexOf = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Throws if it is not base64url. */
function bytesOf(text: unknown): Uint8Array {
  if (typeof text !== "string") throw new TypeError("expected base64url");
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));
}

function readAssertion({ authenticator_data, client_data_json }: JsonObject) {
  try {
    const clientBytes = bytesOf(client_data_json);
    const client = parseJson(clientBytes);
    if (!isObject(client)) return undefined;
    return {
      data: bytesOf(authenticator_data),
      clientBytes,
      client,
      challenge: hexOf(bytesOf(client.challenge)),
    };
  } catch {
    return undefined;
  }
}

/**
 * Whether a verified user had this passkey sign the digest of `text`, at its own page (WebAuthn, section 7.2).
 * The counter is not read: an approval is bound to its handoff, and must verify any number of times.
 */
export function isAssertedBy(
  passkey: Passkey,
  text: string,
  { sig, webauthn }: { sig?: unknown; webauthn?: unknown },
  crypto: Crypto,
): boolean {
  const assertion = isObject(webauthn) ? readAssertion(webauthn) : undefined;
  const { shape, verifier } = PASSKEY_ALGORITHMS[passkey.alg];
  const [signature, verify] = [toBase64url(sig, shape), crypto[verifier]];
  if (!assertion || signature === undefined || !verify) return false;
  const { data, client, clientBytes, challenge } = assertion;
  const clientDigest = (crypto.sha256(clientBytes).match(/../g) ?? []).map((pair) =>
    Number.parseInt(pair, 16),
  );
  return (
    client.type === "webauthn.get" &&
    challenge === crypto.sha256(text) &&
    client.origin === passkey.origin &&
    client.crossOrigin !== true &&
    data.length >= SHORTEST_DATA &&
    hexOf(data.subarray(0, FLAGS_AT)) === crypto.sha256(passkey.rpId) &&
    ((data[FLAGS_AT] ?? 0) & USER_PRESENT_AND_VERIFIED) === USER_PRESENT_AND_VERIFIED &&
    verify(passkey.publicKey, Uint8Array.from([...data, ...clientDigest]), signature)
  );
}
