import { expect, test } from "vitest";
import { faultsOfApproval } from "../../../src/checker/approvals.ts";
import { builtinCrypto, generateKey } from "../../../src/node/crypto.ts";
import { parseRegistry } from "../../../src/protocol/registry.ts";
import { approvalsText, approvalText, signApproval, signInText } from "../../../src/protocol/signatures.ts";
import { FLAGS, softPasskey } from "./authenticator.ts";

const ORIGIN = "https://waybill.example.com";
const passkey = softPasskey(ORIGIN);
const signer = builtinCrypto.signer(generateKey("owner"));
const subject = { idempotency_key: "k", from: "owner", to: "builder" };
const terms = { action: "push", approver: "owner", params: { commit: "a".repeat(40) }, kid: "pass" };
const text = approvalText(terms, subject);
const good = passkey.assert(text);

function codesFor(approval, entry = passkey.entry) {
  const keys = [
    { kid: signer.kid, public_key: signer.publicKey },
    { kid: "pass", ...entry },
  ];
  const registry = parseRegistry({ agents: { owner: { kind: "human", keys }, builder: {} } });
  const context = { crypto: builtinCrypto, now: 0, registry };
  return faultsOfApproval({ ...terms, ...approval }, subject, registry.policyFor("builder"), context).map(
    ({ code }) => code,
  );
}

test("an assertion over the approval's digest approves, whichever half of the curve its s is in", () => {
  for (let round = 0; round < 24; round++) expect(codesFor(passkey.assert(text))).toEqual([]);
});

test("a passkey does not make the lone key beside it ambiguous", () => {
  expect(codesFor({ ...signApproval(terms, subject, signer), kid: undefined })).toEqual([]);
});

/** Signed at one prompt with the approvals that have these texts. */
function together(texts, listed = texts) {
  const { sig, webauthn } = passkey.assert(approvalsText(texts.map(builtinCrypto.sha256)));
  return { sig, webauthn: { ...webauthn, together: listed.map(builtinCrypto.sha256) } };
}

test("one prompt gives each of the approvals that it lists", () => {
  const other = { ...terms, action: "pull-request" };
  const signed = together([text, approvalText(other, subject)]);
  expect([codesFor(signed), codesFor({ ...other, ...signed })]).toEqual([[], []]);
});

test("an RSA passkey approves, unless its key is short or another's", () => {
  const [rsa, short] = [2048, 2041].map((rsaBits) => softPasskey(ORIGIN, { rsaBits }));
  expect(codesFor(rsa.assert(text), rsa.entry)).toEqual([]);
  expect(codesFor(short.assert(text), short.entry)).toEqual(["approval_signature_invalid"]);
  expect(codesFor(short.assert(text), rsa.entry)).toEqual(["approval_signature_invalid"]);
});

const withData = (members) => ({ ...good, webauthn: { ...good.webauthn, ...members } });

test.each([
  ["another commit", { ...good, params: { commit: "b".repeat(40) } }],
  ["another handoff", passkey.assert(approvalText(terms, { ...subject, idempotency_key: "other" }))],
  ["a sign-in, even one whose challenge is the approval's text", passkey.assert(signInText(text))],
  ["a list that leaves it out", together(["one", "two"])],
  ["a list to which it was added after signing", together(["one"], ["one", text])],
  ["a list that is none", withData({ together: builtinCrypto.sha256(text) })],
  ["a registration", passkey.assert(text, { type: "webauthn.create" })],
  ["another origin", passkey.assert(text, { origin: `${ORIGIN}:8443` })],
  ["a frame in another page", passkey.assert(text, { crossOrigin: true })],
  ["another RP id", passkey.assert(text, { rpId: "example.com" })],
  ["no user verification", passkey.assert(text, { flags: FLAGS.present })],
  ["no user presence", passkey.assert(text, { flags: FLAGS.verified })],
  ["another passkey", softPasskey(ORIGIN).assert(text)],
  ["flags raised after signing", { ...good, sig: passkey.assert(text, { flags: FLAGS.present }).sig }],
  ["the passkey used as a plain ES256 key", { sig: passkey.signBytes(text) }],
  [
    "a plain signature beside WebAuthn data",
    { ...signApproval(terms, subject, signer), webauthn: good.webauthn },
  ],
  ["client data that is not JSON", withData({ client_data_json: "bm90" })],
  ["data that is not base64url", withData({ authenticator_data: "%%%" })],
  ["a challenge that is not text", passkey.assert(text, { challenge: 7 })],
  ["data that is not an object", { ...good, webauthn: "yes" }],
])("refuses %s", (_, approval) => {
  expect(codesFor(approval)).toEqual(["approval_signature_invalid"]);
});

test("a plain ES256 key signs plainly, and makes no assertion", () => {
  const { webauthn: _, ...plain } = passkey.entry;
  expect(codesFor({ sig: passkey.signBytes(text) }, plain)).toEqual([]);
  expect(codesFor(good, plain)).toEqual(["approval_signature_invalid"]);
});

test("a passkey with no origin makes the registry malformed", () => {
  expect(() => codesFor(good, { ...passkey.entry, webauthn: { rp_id: "example.com" } })).toThrow(
    /webauthn: origin/,
  );
});
