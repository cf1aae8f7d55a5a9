import type { Signer } from "../protocol/crypto.ts";
import { type GrantTerms, grantText, type SignedGrant } from "./effects.ts";

export function signGrant(
  broker: string,
  terms: Omit<GrantTerms, "approver" | "kid">,
  signer: Signer,
): SignedGrant {
  const whole = { ...terms, approver: signer.agent, kid: signer.kid };
  return { ...whole, sig: signer.sign(grantText(broker, whole)) };
}
