import type { ConsoleInput } from "../../api/console.ts";
import type { Answer } from "../../api/views.ts";
import { checkProof } from "../../decide/admin/proof.ts";
import { issueLink, liveFor } from "../../decide/admin/sessions.ts";
import type { ConsoleToken } from "../../decide/core/records.ts";
import { factsOf } from "../commit/facts.ts";
import { type Broker, type Request, refuseFor } from "../context.ts";

/** A console token, with the digest of the secret under which the ledger keeps it. */
export interface HeldConsoleToken extends ConsoleToken {
  id: string;
}

export async function findConsoleToken(
  { ledger, crypto }: Broker,
  use: ConsoleToken["use"],
  secret: string,
): Promise<HeldConsoleToken | undefined> {
  const id = crypto.sha256(secret);
  const token = liveFor(await ledger.get("pass", id), use, ledger.now());
  return token && { ...token, id };
}

/** A token is enough to look. To enrol a passkey, a key that the registry already holds must sign the link. */
export function link(
  request: Request,
  { proof, ...input }: ConsoleInput<"link">,
  tokenSha256: string,
): Promise<Answer> {
  const { broker, caller, membership } = request;
  const signer = proof && checkProof(factsOf(broker, membership), caller, { request: "link", input, proof });
  if (signer && "fault" in signer) return refuseFor(request, "console", undefined, [signer.fault]);
  return broker.ledger.submit(issueLink, {
    caller,
    tokenSha256,
    origin: input.origin,
    codeSha256: input.code_sha256,
    signedWith: signer,
  });
}
