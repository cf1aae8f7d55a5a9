import type { Handoff } from "../protocol/packet.ts";
import type { Policy } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { chooseKey, type Registry } from "../protocol/registry.ts";
import { isSignedBy, signedText } from "../protocol/signatures.ts";
import { isAbsent, isObject } from "../protocol/values.ts";
import type { CheckContext } from "./context.ts";

export interface SignedHandoff {
  handoff: Handoff;
  /** The handoff as it was sent, before any defaults. */
  canonicalText: string;
  signature: unknown;
}

/** Check 2. A signature that is present is checked whether or not one is required. */
export function checkIdentity(
  signed: SignedHandoff,
  policy: Policy,
  context: CheckContext,
): { reasons: Reason[]; verified: boolean } {
  const reasons = context.registry ? partyFaults(signed.handoff, context.registry) : [];
  if (isAbsent(signed.signature)) {
    if (policy.requireSignatures)
      reasons.push(reason("signature_missing", "the receiver requires a signature"));
    return { reasons, verified: false };
  }
  const fault = signatureFault(signed, context);
  return { reasons: fault ? [...reasons, fault] : reasons, verified: !fault };
}

function partyFaults(handoff: Handoff, registry: Registry): Reason[] {
  return (["from", "to"] as const).flatMap((side) => {
    const agent = registry.agents.get(handoff[side]);
    if (!agent) return [reason("unknown_agent", `${handoff[side]} is not in the registry`, side)];
    return agent.isAlias ? [reason("alias_not_canonical", `${handoff[side]} is an alias`, side)] : [];
  });
}

function signatureFault(
  { handoff, canonicalText, signature }: SignedHandoff,
  { registry, crypto }: CheckContext,
): Reason | undefined {
  if (!isObject(signature) || typeof signature.sig !== "string") {
    return reason("signature_malformed", "signature must be an object with a sig string");
  }
  if (signature.alg !== undefined && signature.alg !== "Ed25519") {
    return reason("signature_alg_unsupported", "signature.alg must be Ed25519");
  }
  if (signature.signer !== handoff.from) {
    return reason("signature_signer_mismatch", `the signer is not the sender, ${handoff.from}`);
  }
  const keys = registry?.agents.get(handoff.from)?.keys.filter(({ alg }) => alg === "Ed25519");
  const key = chooseKey(keys ?? [], signature.kid);
  if (key === "ambiguous") return reason("signature_kid_required", `${handoff.from} has several keys`);
  if (!key) {
    const cause = registry
      ? `the registry has no such key for ${handoff.from}`
      : "there is no registry of keys";
    return reason("signature_key_unknown", cause);
  }
  if (!crypto.verifyEd25519) return reason("signature_unsupported", "this runtime cannot verify Ed25519");
  if (isSignedBy(key, signedText("handoff", canonicalText), signature.sig, crypto)) return undefined;
  return reason("signature_invalid", "the handoff changed after it was signed, or another key signed it");
}
