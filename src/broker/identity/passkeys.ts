import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import type { Answer } from "../../api/views.ts";
import { enrolmentOf, enrolPasskey } from "../../decide/admin/sessions.ts";
import { fromBase64url } from "../../node/crypto.ts";
import { BASE64URL_RSA } from "../../protocol/crypto.ts";
import { messageOf } from "../../protocol/errors.ts";
import { PASSKEY_ALGORITHMS } from "../../protocol/passkey.ts";
import { reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import type { JsonObject } from "../../protocol/values.ts";
import { type Request, refuseFor } from "../context.ts";
import { whoami } from "./admin.ts";
import { nextRegistry } from "./membership.ts";
import { holdsInForce } from "./passkey-resume.ts";
import type { HeldConsoleToken } from "./sessions.ts";

export function passkeysAt({ membership, caller }: Request, origin: string) {
  return (membership.registry.agents.get(caller.name)?.passkeys ?? [])
    .filter((passkey) => passkey.origin === origin)
    .map(({ kid, may, credentialId }) => ({
      kid: String(kid),
      may: [...may],
      credential_id: credentialId,
    }));
}

/** What a new passkey must answer. There is none unless a key that is still the caller's signed the session's link. */
export function enrolmentChallenge(
  { broker, membership, caller }: Request,
  session: HeldConsoleToken,
): string | undefined {
  const signer = enrolmentOf(session, broker.ledger.now())?.publicKey;
  const isCurrent = membership.registry.agents
    .get(caller.name)
    ?.keys.some(({ publicKey }) => publicKey === signer);
  return isCurrent
    ? Buffer.from(broker.crypto.sha256(`enrol ${session.id}`), "hex").toString("base64url")
    : undefined;
}

/** The registry's entry for a new credential, but for its kid. Throws if it was not made as asked. */
async function keyFrom(
  input: ConsoleInput<"enrol">,
  { origin, enrolment }: HeldConsoleToken,
  challenge: string,
) {
  // Loaded late: it is large, and most runs of a broker enrol nobody.
  const { verifyRegistrationResponse } = await import("@simplewebauthn/server");
  const { convertCOSEtoPKCS, cose, decodeAttestationObject, decodeCredentialPublicKey } = await import(
    "@simplewebauthn/server/helpers"
  );
  const attestation = decodeAttestationObject(new Uint8Array(fromBase64url(input.attestation_object)));
  const format = attestation.get("fmt");
  const isSelfAttested = format === "packed" && attestation.get("attStmt").get("x5c") === undefined;
  // Checking a maker's certificates would have the broker fetch revocation lists that the caller names.
  if (format !== "none" && !isSelfAttested)
    throw new Error("it carries a maker's attestation, and none was asked for");
  const rpId = new URL(origin).hostname;
  const { registrationInfo } = await verifyRegistrationResponse({
    response: {
      id: input.credential_id,
      rawId: input.credential_id,
      type: "public-key",
      clientExtensionResults: {},
      response: { clientDataJSON: input.client_data_json, attestationObject: input.attestation_object },
    },
    expectedChallenge: challenge,
    expectedOrigin: origin,
    expectedRPID: rpId,
    requireUserVerification: true,
    supportedAlgorithmIDs: Object.values(PASSKEY_ALGORITHMS).map((algorithm) => algorithm.cose),
  });
  if (!registrationInfo) throw new Error("it does not verify");
  const { id, publicKey } = registrationInfo.credential;
  const webauthn = { rp_id: rpId, origin, credential_id: id, ...(enrolment?.may && { may: enrolment.may }) };
  const encoded = (bytes: Uint8Array | undefined) => Buffer.from(bytes ?? []).toString("base64url");
  const key = decodeCredentialPublicKey(publicKey);
  if (!cose.isCOSEPublicKeyRSA(key)) {
    // Without the byte that marks an uncompressed point.
    return { alg: "ES256", public_key: encoded(convertCOSEtoPKCS(publicKey).subarray(1)), webauthn };
  }
  const modulus = encoded(key.get(cose.COSEKEYS.n));
  if (!BASE64URL_RSA.test(modulus) || encoded(key.get(cose.COSEKEYS.e)) !== "AQAB")
    throw new Error("an RSA key must have 2,048 to 4,096 bits, and the exponent 65537");
  return { alg: "RS256", public_key: modulus, webauthn };
}

function withKey(registry: JsonObject, name: string, key: JsonObject): JsonObject {
  const agents = registry.agents as Record<string, { keys: unknown[] }>;
  const entry = { ...agents[name], keys: [...(agents[name]?.keys ?? []), key] };
  return { ...registry, agents: { ...agents, [name]: entry } };
}

export async function enrol(
  request: Request,
  input: ConsoleInput<"enrol">,
  session: HeldConsoleToken,
): Promise<Answer> {
  const { broker, membership, caller } = request;
  const refuse = (cause: string) =>
    refuseFor(request, "registry", undefined, [reason("proof_invalid", cause)]);
  const unsigned = "enrolling a passkey needs a new link from waybill console --enrol";
  const challenge = enrolmentChallenge(request, session);
  if (challenge === undefined) return refuse(unsigned);
  let key: Awaited<ReturnType<typeof keyFrom>>;
  try {
    key = await keyFrom(input, session, challenge);
  } catch (error) {
    return refuse(`the passkey cannot be used: ${messageOf(error)}`);
  }
  const isTaken = [...membership.registry.agents.values()].some(({ passkeys }) =>
    passkeys.some(({ credentialId }) => credentialId === key.webauthn.credential_id),
  );
  // Signing in finds the person by this id.
  if (isTaken) return refuse("that passkey is enrolled already");
  const kid = `${caller.name}-passkey-${membership.version + 1}`;
  const { next, details } = nextRegistry(
    withKey(membership.document, caller.name, { kid, ...key }),
    membership.tokens,
    [],
  );
  const enrolled = await broker.ledger.submit(enrolPasskey, {
    caller,
    sessionId: session.id,
    passkey: { kid, publicKey: key.public_key },
    next,
    details: { ...details, signed_with: session.enrolment?.kid },
  });
  return enrolled ?? refuse(unsigned);
}

export async function describeSession(
  request: Request,
  session: HeldConsoleToken,
): Promise<ConsoleOutput<"session">> {
  const { name, role, broker } = await whoami(request);
  return {
    name,
    role,
    broker,
    expires_at: formatTime(session.expiresAt),
    passkeys: passkeysAt(request, session.origin),
    registry_version: request.membership.version,
    holds: holdsInForce(await request.broker.membership.current()),
    enrolment_challenge: enrolmentChallenge(request, session),
  };
}
