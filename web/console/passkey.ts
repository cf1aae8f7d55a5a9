import { DER } from "@noble/curves/abstract/weierstrass.js";
import { bytesToHex, concatBytes, numberToBytesBE } from "@noble/curves/utils.js";
import {
  base64URLStringToBuffer,
  bufferToBase64URLString,
  startAuthentication,
  startRegistration,
} from "@simplewebauthn/browser";
import { type HoldInForce, resumeText } from "../../src/api/agents.ts";
import { isRoutineParam } from "../../src/api/routine.ts";
import type { Pins } from "../../src/api/views.ts";
import { APPROVAL_LIFETIME_MS } from "../../src/api/vocabulary.ts";
import type { ApprovalSubject } from "../../src/protocol/packet.ts";
import {
  MAX_TOGETHER,
  PASSKEY_ALGORITHMS,
  PASSKEY_POWERS,
  type PasskeyPower,
} from "../../src/protocol/passkey.ts";
import { approvalsText, approvalText, signInText } from "../../src/protocol/signatures.ts";
import { formatTime } from "../../src/protocol/time.ts";
import { askForChallenge, call, type Input, type Output, spendChallenge } from "./api.ts";

type Session = Output<"session">;

type Passkey = Session["passkeys"][number];
type Terms = { action: string; params: Pins };
type Approval = Input<"approve">["approval"];

const digestOf = (text: string) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));

const credentialsOf = (passkeys: Passkey[]) =>
  passkeys.map(({ credential_id }) => ({ id: credential_id, type: "public-key" as const }));

const USED_HERE = "waybill.passkey-used";

/** No browser tells a page whether it holds a passkey, so this is the best that is known before the prompt. */
export const wasPasskeyUsedHere = () => localStorage.getItem(USED_HERE) !== null;

export const hasAllPowers = ({ may }: Passkey) => PASSKEY_POWERS.every((power) => may.includes(power));

export const passkeysThatMay = ({ passkeys }: Session, power: PasskeyPower) =>
  passkeys.filter(({ may }) => may.includes(power));

/** An ES256 signature in DER is never longer, and an RSA one is always far longer. */
const LONGEST_DER = 72;

/** Authenticators write an ES256 signature as DER, and the wire format as r‖s. */
function toWireSignature(signature: string): string {
  const bytes = new Uint8Array(base64URLStringToBuffer(signature));
  if (bytes.length > LONGEST_DER) return signature;
  const { r, s } = DER.toSig(bytes);
  return bufferToBase64URLString(concatBytes(numberToBytesBE(r, 32), numberToBytesBE(s, 32)).slice().buffer);
}

/** One prompt, to sign the digest of a text. With no passkeys named, the browser offers all that it has for this host. */
async function prompt(text: string, passkeys: Passkey[]) {
  const { id, response } = await startAuthentication({
    optionsJSON: {
      challenge: bufferToBase64URLString(await digestOf(text)),
      allowCredentials: credentialsOf(passkeys),
      userVerification: "required",
    },
  });
  localStorage.setItem(USED_HERE, "yes");
  return {
    credential_id: id,
    sig: toWireSignature(response.signature),
    webauthn: { authenticator_data: response.authenticatorData, client_data_json: response.clientDataJSON },
  };
}

export async function signInWithPasskey(): Promise<void> {
  const challenge = await askForChallenge();
  await spendChallenge({ challenge, ...(await prompt(signInText(challenge), [])) });
}

/** The signature names this very hold or pause. */
export async function resumeWithPasskey(
  session: Session,
  { agent, id: hold }: HoldInForce,
): Promise<Output<"resumeWithPasskey">> {
  const { broker, registry_version } = session;
  const able = passkeysThatMay(session, "resume");
  const { credential_id, ...signed } = await prompt(
    resumeText(broker, { agent, hold }, registry_version),
    able,
  );
  const kid = able.find((passkey) => passkey.credential_id === credential_id)?.kid ?? "";
  return call("resumeWithPasskey", { agent, hold, proof: { kid, registry_version, ...signed } });
}

export async function enrolPasskey(session: Session, challenge: string): Promise<Output<"enrol">> {
  const { name, broker } = session;
  const { id, response } = await startRegistration({
    optionsJSON: {
      challenge,
      rp: { name: "Waybill" },
      // A new handle each time: an authenticator would overwrite a passkey that had the same one.
      user: { id: challenge, name, displayName: `${name} at ${broker}` },
      pubKeyCredParams: Object.values(PASSKEY_ALGORITHMS).map(({ cose }) => ({
        type: "public-key",
        alg: cose,
      })),
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
      // One with fewer powers is left out, so that its authenticator can enrol again.
      excludeCredentials: credentialsOf(session.passkeys.filter(hasAllPowers)),
      attestation: "none",
    },
  });
  localStorage.setItem(USED_HERE, "yes");
  return call("enrol", {
    credential_id: id,
    client_data_json: response.clientDataJSON,
    attestation_object: response.attestationObject,
  });
}

/** Gives an approval for each of the terms, at one prompt. Each holds by itself, and they are handed in one by one. */
export async function signWithPasskey(
  session: Session,
  subject: ApprovalSubject,
  terms: Terms[],
): Promise<Approval[]> {
  if (terms.length === 0) return [];
  const expires_at = formatTime(Date.now() + APPROVAL_LIFETIME_MS);
  const approvals = terms
    .slice(0, MAX_TOGETHER)
    .map((each) => ({ ...each, approver: session.name, expires_at }));
  const texts = approvals.map((approval) => approvalText(approval, subject));
  const digests = await Promise.all(
    texts.map(async (text) => bytesToHex(new Uint8Array(await digestOf(text)))),
  );
  // A lone approval is signed over the same text as a key file would sign.
  const lone = texts.length === 1 ? texts[0] : undefined;
  const isGranting = approvals.some(({ params }) => Object.keys(params).some(isRoutineParam));
  const able = isGranting ? passkeysThatMay(session, "routine_grant") : session.passkeys;
  if (able.length === 0) throw new Error("none of your passkeys can sign this; run waybill console --enrol");
  const { credential_id, sig, webauthn } = await prompt(lone ?? approvalsText(digests), able);
  const signed = {
    kid: able.find((passkey) => passkey.credential_id === credential_id)?.kid,
    sig,
    webauthn: { ...webauthn, together: lone ? undefined : digests },
  };
  return [
    ...approvals.map((approval) => ({ ...approval, ...signed })),
    ...(await signWithPasskey(session, subject, terms.slice(MAX_TOGETHER))),
  ];
}
