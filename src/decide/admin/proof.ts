import { type Proof, statementText } from "../../api/endpoint.ts";
import type { Crypto } from "../../protocol/crypto.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Registry } from "../../protocol/registry.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import type { Caller } from "../core/draft.ts";

/** The key of the caller's that signed this request, for this broker and the registry in force. */
export function checkProof(
  { broker, crypto, registry }: { broker: string; crypto: Crypto; registry: Registry },
  { name, registryVersion }: Caller,
  { request, input, proof }: { request: string; input: object; proof: Proof },
): { kid: string; publicKey: string } | { fault: Reason } {
  const key = registry.agents.get(name)?.keys.find(({ kid }) => kid === proof.kid);
  if (key && isSignedBy(key, statementText(broker, request, input, registryVersion), proof.sig, crypto))
    return { kid: proof.kid, publicKey: key.publicKey };
  const isCurrent = proof.registry_version === registryVersion;
  const cause = isCurrent
    ? `no key of ${name} signed the request`
    : "the registry has changed since it was read";
  return { fault: reason("proof_invalid", cause) };
}
