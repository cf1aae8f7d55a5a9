// Anybody may ask for a challenge, so none is stored. The broker's seal on it shows any broker of the group that it is theirs.
import { randomBytes, timingSafeEqual } from "node:crypto";
import type { PasskeyAnswer } from "../../api/sign-in.ts";
import { CHALLENGE_LIFETIME_MS, eraOf, type Newcomer, spendChallenge } from "../../decide/admin/sessions.ts";
import { CONTROL, type Control } from "../../decide/core/records.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { isAssertedBy } from "../../protocol/passkey.ts";
import { signedText, signInText } from "../../protocol/signatures.ts";
import type { Broker } from "../context.ts";

const CHALLENGE = /^((\d{1,16})\.[\w-]{24})\.([0-9a-f]{64})$/;

/** Ed25519 signs one text one way, so the digest of a signature serves as a MAC. */
function sealOf({ keyring, crypto }: Broker, control: Control | undefined, body: string): string {
  const signer = keyring.signerFor(control?.chainKid ?? keyring.firstKid);
  return crypto.sha256(signer.sign(signedText("challengeSeal", `${eraOf(control)} ${body}`)));
}

export async function newChallenge(broker: Broker): Promise<string> {
  const body = `${broker.ledger.now() + CHALLENGE_LIFETIME_MS}.${randomBytes(18).toString("base64url")}`;
  return `${body}.${sealOf(broker, await broker.ledger.get("control", CONTROL), body)}`;
}

const refused = (cause: string) => new WaybillError("unauthorized", cause);
const spent = () => refused("this sign-in took too long, or has been used; try again");

/** Only reads, so a caller who fails here has left nothing behind. */
export async function checkPasskeyAnswer(broker: Broker, answer: PasskeyAnswer) {
  const [, body = "", expiry, seal] = CHALLENGE.exec(answer.challenge) ?? [];
  const expiresAt = Number(expiry);
  if (!seal || expiresAt <= broker.ledger.now()) throw spent();
  const control = await broker.ledger.get("control", CONTROL);
  if (!timingSafeEqual(Buffer.from(seal), Buffer.from(sealOf(broker, control, body)))) throw spent();

  const text = signInText(answer.challenge);
  const { registry, tokens } = await broker.membership.refresh();
  const found = [...registry.agents]
    .flatMap(([name, { isHuman, passkeys }]) => (isHuman ? passkeys.map((key) => ({ name, key })) : []))
    .find(
      ({ key }) =>
        key.credentialId === answer.credential_id && isAssertedBy(key, text, answer, broker.crypto),
    );
  if (!found) throw refused("that passkey is not enrolled at this address; try another, or enrol one");
  const { name, key } = found;
  if (!key.may.includes("sign_in"))
    throw refused("that passkey was enrolled for approvals only; enrol it again to sign in with it");
  const tokenSha256 = tokens.find(([owner]) => owner === name)?.[1];
  if (!tokenSha256) throw refused(`${name} has no token at this broker now; run waybill whoami to see why`);
  return {
    challengeId: broker.crypto.sha256(text),
    era: eraOf(control),
    held: {
      name,
      tokenSha256,
      origin: key.origin,
      expiresAt,
      passkey: { kid: String(key.kid), publicKey: key.publicKey },
    },
  };
}

export async function signInWithPasskey(
  { ledger }: Broker,
  checked: Awaited<ReturnType<typeof checkPasskeyAnswer>>,
  newcomer: Newcomer,
): Promise<void> {
  if (!(await ledger.submit(spendChallenge, { ...checked, ...newcomer }))) throw spent();
}
