import { DER } from "@noble/curves/abstract/weierstrass.js";
import { concatBytes, numberToBytesBE } from "@noble/curves/utils.js";
import {
  base64URLStringToBuffer,
  bufferToBase64URLString,
  startAuthentication,
  startRegistration,
} from "@simplewebauthn/browser";
import type { Pins } from "../../src/api/views.ts";
import { APPROVAL_LIFETIME_MS } from "../../src/api/vocabulary.ts";
import type { ApprovalSubject } from "../../src/protocol/packet.ts";
import { approvalText } from "../../src/protocol/signatures.ts";
import { formatTime } from "../../src/protocol/time.ts";
import { call, type Input, type Output } from "./api.ts";

const ES256 = -7;

type Session = Output<"session">;

const digestOf = async (text: string) =>
  bufferToBase64URLString(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));

const credentialsOf = ({ passkeys }: Session) =>
  passkeys.map(({ credential_id }) => ({ id: credential_id, type: "public-key" as const }));

/** Authenticators write a signature as DER, and the wire format as r‖s. */
function toWireSignature(der: string): string {
  const { r, s } = DER.toSig(new Uint8Array(base64URLStringToBuffer(der)));
  return bufferToBase64URLString(concatBytes(numberToBytesBE(r, 32), numberToBytesBE(s, 32)).slice().buffer);
}

export async function enrolPasskey(session: Session, challenge: string): Promise<Output<"enrol">> {
  const { name, broker } = session;
  const { id, response } = await startRegistration({
    optionsJSON: {
      challenge,
      rp: { name: "Waybill" },
      // A new handle each time: an authenticator would overwrite a passkey that had the same one.
      user: { id: challenge, name, displayName: `${name} at ${broker}` },
      pubKeyCredParams: [{ type: "public-key", alg: ES256 }],
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
      excludeCredentials: credentialsOf(session),
      attestation: "none",
    },
  });
  return call("enrol", {
    credential_id: id,
    client_data_json: response.clientDataJSON,
    attestation_object: response.attestationObject,
  });
}

/** Has a passkey sign the digest of the same text that a key file would sign. */
export async function signWithPasskey(
  session: Session,
  subject: ApprovalSubject,
  terms: { action: string; params: Pins },
): Promise<Input<"approve">["approval"]> {
  const approval = {
    ...terms,
    approver: session.name,
    expires_at: formatTime(Date.now() + APPROVAL_LIFETIME_MS),
  };
  const { id, response } = await startAuthentication({
    optionsJSON: {
      challenge: await digestOf(approvalText(approval, subject)),
      allowCredentials: credentialsOf(session),
      userVerification: "required",
    },
  });
  return {
    ...approval,
    kid: session.passkeys.find(({ credential_id }) => credential_id === id)?.kid,
    sig: toWireSignature(response.signature),
    webauthn: { authenticator_data: response.authenticatorData, client_data_json: response.clientDataJSON },
  };
}
