import { createHash, generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { isoCBOR } from "@simplewebauthn/server/helpers";

const sha256 = (data) => createHash("sha256").update(data).digest();
const encoded = (bytes) => Buffer.from(bytes).toString("base64url");

export const FLAGS = { present: 0x01, verified: 0x04, credential: 0x40 };
const BOTH = FLAGS.present | FLAGS.verified;

/** A passkey in software, with real signatures. Unlike a browser's, it can be told to get one thing wrong. */
export function softPasskey(origin) {
  const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const [x, y] = ["x", "y"].map((name) =>
    Buffer.from(publicKey.export({ format: "jwk" })[name], "base64url"),
  );
  const id = randomBytes(16);
  const { hostname } = new URL(origin);
  const signBytes = (bytes) =>
    encoded(sign("sha256", Buffer.from(bytes), { key: privateKey, dsaEncoding: "ieee-p1363" }));
  const heading = (rpId, flags) => Buffer.concat([sha256(rpId), Buffer.from([flags, 0, 0, 0, 1])]);
  return {
    signBytes,
    entry: {
      alg: "ES256",
      public_key: encoded(Buffer.concat([x, y])),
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
    register(challenge, { flags = BOTH, fmt = "none", ...client } = {}) {
      // biome-ignore format: COSE labels for an EC2 key on P-256 with ES256
      const key = isoCBOR.encode(new Map([[1, 2], [3, -7], [-1, 1], [-2, new Uint8Array(x)], [-3, new Uint8Array(y)]]));
      const credential = [Buffer.alloc(16), Buffer.from([0, id.length]), id, key];
      const authData = new Uint8Array(
        Buffer.concat([heading(hostname, flags | FLAGS.credential), ...credential]),
      );
      return {
        credential_id: encoded(id),
        client_data_json: encoded(JSON.stringify({ type: "webauthn.create", challenge, origin, ...client })),
        attestation_object: encoded(
          isoCBOR.encode(new Map(Object.entries({ fmt, attStmt: new Map(), authData }))),
        ),
      };
    },
  };
}
