import type { ConsoleInput, ConsoleOutput } from "../../api/console.ts";
import { statementText } from "../../api/endpoint.ts";
import type { Answer } from "../../api/views.ts";
import { issueLink, type Pass, standing } from "../../decide/admin/sessions.ts";
import { reason } from "../../protocol/reasons.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import { formatTime } from "../../protocol/time.ts";
import { type Broker, type Request, refuseFor } from "../context.ts";
import { whoami } from "./admin.ts";
import { enrolmentChallenge, passkeysAt } from "./passkeys.ts";

/** A pass, with the digest of the secret under which the ledger keeps it. */
export interface HeldPass extends Pass {
  id: string;
}

export async function findPass(
  { ledger, crypto }: Broker,
  use: Pass["use"],
  secret: string,
): Promise<HeldPass | undefined> {
  const id = crypto.sha256(secret);
  const pass = standing(await ledger.get("pass", id), use, ledger.now());
  return pass && { ...pass, id };
}

/** A token is enough to look. To enrol a passkey, a key that the registry already holds must sign the link. */
export function link(
  request: Request,
  { proof, ...input }: ConsoleInput<"link">,
  tokenSha256: string,
): Promise<Answer> {
  const { broker, caller, membership } = request;
  const key = proof && membership.registry.agents.get(caller.name)?.keys.find(({ kid }) => kid === proof.kid);
  const text = statementText(broker.home.settings.broker, "link", input, membership.version);
  if (proof && !(key && isSignedBy(key, text, proof.sig, broker.crypto))) {
    const cause = `no key of ${caller.name} signed the link for the registry in force`;
    return refuseFor(request, "console", undefined, [reason("proof_invalid", cause)]);
  }
  return broker.ledger.submit(issueLink, {
    caller,
    tokenSha256,
    origin: input.origin,
    codeSha256: input.code_sha256,
    signedWith: key && { kid: String(key.kid), publicKey: key.publicKey },
  });
}

export async function describeSession(
  request: Request,
  session: HeldPass,
): Promise<ConsoleOutput<"session">> {
  const { name, role, broker } = await whoami(request);
  return {
    name,
    role,
    broker,
    expires_at: formatTime(session.expiresAt),
    passkeys: passkeysAt(request, session.origin),
    enrolment_challenge: enrolmentChallenge(request, session),
  };
}
