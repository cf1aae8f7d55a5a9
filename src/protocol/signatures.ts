import { canonical } from "./canonical.ts";
import { BASE64URL_64_BYTES, type Crypto, type Signer, toBase64url } from "./crypto.ts";
import type { Approval, ApprovalSubject, DetachedApproval, PacketSignature, Params } from "./packet.ts";
import { isAssertedBy, MAX_TOGETHER } from "./passkey.ts";
import type { PublicKey } from "./registry.ts";
import { isObject, isStringList } from "./values.ts";

/** Each kind of signed object has its own domain, so a signature on one is never valid on another. */
export const DOMAINS = {
  handoff: "synthe/handoff-signature/v1",
  approval: "synthe/approval-signature/v1",
  receipt: "synthe/effect-receipt/v1",
  effect: "synthe/prepared-effect/v1",
  checkpoint: "waybill/checkpoint/v1",
  extract: "waybill/extract/v1",
  statement: "waybill/statement/v1",
  approvals: "waybill/approvals/v1",
  signIn: "waybill/sign-in/v1",
  challengeSeal: "waybill/challenge-seal/v1",
} as const;

export function signedText(domain: keyof typeof DOMAINS, canonicalText: string): string {
  return `${DOMAINS[domain]}\n${canonicalText}`;
}

export function approvalText(approval: Approval, subject: ApprovalSubject): string {
  const signed = {
    action: approval.action,
    approver: approval.approver,
    expires_at: approval.expires_at ?? null,
    from: subject.from,
    idempotency_key: subject.idempotency_key,
    params: approval.params ?? undefined,
    to: subject.to,
  };
  return signedText("approval", canonical(signed));
}

/** What a passkey signs to give several approvals at one prompt: the digest of each one's own text. */
export const approvalsText = (digests: readonly string[]) => signedText("approvals", canonical(digests));

/** Whatever the challenge is, this is no approval's text, so signing in can never approve anything. */
export const signInText = (challenge: string) => signedText("signIn", canonical(challenge));

export function isSignedBy(key: PublicKey, text: string, signature: unknown, crypto: Crypto): boolean {
  const verify = key.alg === "ES256" ? crypto.verifyEs256 : crypto.verifyEd25519;
  const encoded = toBase64url(signature, BASE64URL_64_BYTES);
  return verify !== undefined && encoded !== undefined && verify(key.publicKey, text, encoded);
}

/** Whether this passkey signed the approval with that text, alone or as one of those listed in `together`. */
export const isApprovedBy: typeof isAssertedBy = (passkey, text, approval, crypto) => {
  const together = isObject(approval.webauthn) ? approval.webauthn.together : undefined;
  if (together === undefined) return isAssertedBy(passkey, text, approval, crypto);
  return (
    isStringList(together) &&
    together.length <= MAX_TOGETHER &&
    together.includes(crypto.sha256(text)) &&
    isAssertedBy(passkey, approvalsText(together), approval, crypto)
  );
};

/** Sign any embedded approvals first: this signature covers them. */
export function signHandoff<H extends object>(
  handoff: H,
  signer: Signer,
): { handoff: H; signature: PacketSignature } {
  const sig = signer.sign(signedText("handoff", canonical(handoff)));
  return { handoff, signature: { signer: signer.agent, kid: signer.kid, alg: "Ed25519", sig } };
}

export interface ApprovalTerms {
  action: string;
  expires_at?: string | undefined;
  params?: Params | undefined;
}

export function signApproval(
  terms: ApprovalTerms,
  subject: ApprovalSubject,
  signer: Signer,
): DetachedApproval {
  const approval = {
    action: terms.action,
    approver: signer.agent,
    expires_at: terms.expires_at,
    params: terms.params,
  };
  const { idempotency_key, from, to } = subject;
  return {
    ...approval,
    idempotency_key,
    from,
    to,
    kid: signer.kid,
    sig: signer.sign(approvalText(approval, subject)),
  };
}
