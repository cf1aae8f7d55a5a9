import { createHash, generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { isoCBOR } from "@simplewebauthn/server/helpers";

const sha256 = (data) => createHash("sha256").update(data).digest();
const encoded = (bytes) => Buffer.from(bytes).toString("base64url");

export const FLAGS = { present: 0x01, verified: 0x04, credential: 0x40 };
const BOTH = FLAGS.present | FLAGS.verified;

/** A passkey in software, with real signatures. Unlike a browser's, it can be told to get one thing wrong. */
export function softPasskey(origin, { rsaBits = undefined } = {}) {
  const { privateKey, publicKey } = rsaBits
    ? generateKeyPairSync("rsa", { modulusLength: rsaBits })
    : generateKeyPairSync("ec", { namedCurve: "P-256" });
  const [x, y, n, e] = ["x", "y", "n", "e"].map(
    (name) => new Uint8Array(Buffer.from(publicKey.export({ format: "jwk" })[name] ?? "", "base64url")),
  );
  const id = randomBytes(16);
  const { hostname } = new URL(origin);
  const signBytes = (bytes) =>
    encoded(sign("sha256", Buffer.from(bytes), { key: privateKey, dsaEncoding: "ieee-p1363" }));
  const heading = (rpId, flags) => Buffer.concat([sha256(rpId), Buffer.from([flags, 0, 0, 0, 1])]);
  return {
    signBytes,
    entry: {
      alg: rsaBits ? "RS256" : "ES256",
      public_key: encoded(rsaBits ? n : Buffer.concat([x, y])),
      webauthn: { rp_id: hostname, origin, credential_id: encoded(id) },
    },
    assert(text, { rpId = hostname, flags = BOTH, ...client } = {}) {
      const data = heading(rpId, flags);
      const json = JSON.stringify({
        type: "webauthn.get",
        challenge: encoded(sha256(text)),
        origin,
        ...client,
      });
      return {
        sig: signBytes(Buffer.concat([data, sha256(json)])),
        webauthn: { authenticator_data: encoded(data), client_data_json: encoded(json) },
      };
    },
    register(challenge, { flags = BOTH, fmt = "none", statement = {}, ...client } = {}) {
      const alg = rsaBits ? -257 : -7;
      // biome-ignore format: COSE labels for an RSA key, and for an EC2 key on P-256
      const key = isoCBOR.encode(new Map(rsaBits ? [[1, 3], [3, alg], [-1, n], [-2, e]] : [[1, 2], [3, alg], [-1, 1], [-2, x], [-3, y]]));
      const credential = [Buffer.alloc(16), Buffer.from([0, id.length]), id, key];
      const authData = new Uint8Array(
        Buffer.concat([heading(hostname, flags | FLAGS.credential), ...credential]),
      );
      const json = JSON.stringify({ type: "webauthn.create", challenge, origin, ...client });
      const sig = new Uint8Array(sign("sha256", Buffer.concat([authData, sha256(json)]), privateKey));
      const attStmt = new Map(fmt === "none" ? [] : Object.entries({ alg, sig, ...statement }));
      return {
        credential_id: encoded(id),
        client_data_json: encoded(json),
        attestation_object: encoded(isoCBOR.encode(new Map(Object.entries({ fmt, attStmt, authData })))),
      };
    },
  };
}
