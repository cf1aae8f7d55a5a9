import { expect, onTestFinished, test } from "vitest";
import { statementText } from "../../../src/api/endpoint.ts";
import { ROUTINE_DAYS, ROUTINE_USES, termsToSign } from "../../../src/api/routine.ts";
import { CHALLENGE_LIFETIME_MS } from "../../../src/decide/admin/sessions.ts";
import { builtinCrypto } from "../../../src/node/crypto.ts";
import { approvalText, signInText } from "../../../src/protocol/signatures.ts";
import { DAY } from "../../../src/protocol/time.ts";
import { startServer } from "../../../src/server/start.ts";
import { codesOf, makeWorld } from "../../support/world.ts";
import { FLAGS, softPasskey } from "./authenticator.ts";
import { BOARD, send, sessionFor, sessionFrom, spend, statusOf } from "./http.ts";

const origin = "https://waybill.example.com";
const page = { origin, host: new URL(origin).host };
const settings = { public_url: origin };

async function enrol(world, session, passkey, made = {}) {
  const { enrolment_challenge } = (await send(world.broker, "GET /v1/console/session", session)).json;
  const registered = passkey.register(enrolment_challenge, made);
  return send(world.broker, "POST /v1/console/passkeys", session, registered);
}

/** A session from a link whose signature names no power, as the first release made them. */
async function sessionAsBefore(world, added = {}) {
  const owner = world.client("owner");
  const code = crypto.randomUUID();
  const input = { code_sha256: builtinCrypto.sha256(code), origin };
  const [signer, { registry_version }] = [await owner.signer(), await owner.call("whoami", {})];
  const sig = signer.sign(statementText(owner.identity.broker, "link", input, registry_version));
  const bearer = { authorization: `Bearer ${owner.identity.token}` };
  const proof = { kid: signer.kid, registry_version, sig };
  const linked = await send(world.broker, "POST /v1/console/links", bearer, { ...input, ...added, proof });
  if (linked.status !== 200) return codesOf(linked);
  return sessionFrom(page, await spend(world.broker, { ...page, authorization: `Bearer ${code}` }));
}

const challengeFrom = async (broker) => (await send(broker, "GET /v1/console/challenge", {})).json.challenge;

const answerTo = (challenge, passkey, made = {}) => ({
  challenge,
  credential_id: passkey.entry.webauthn.credential_id,
  ...passkey.assert(signInText(challenge), made),
});

const hand = (broker, answer, headers = page) =>
  send(broker, "POST /v1/console/sign-in/passkey", headers, answer);

const signIn = async (broker, passkey, headers = page) =>
  hand(broker, answerTo(await challengeFrom(broker), passkey), headers);

test("a challenge from one broker signs in once at any, and a stranger leaves nothing behind", async () => {
  const world = await makeWorld({ settings });
  const first = world.broker;
  let later = 0;
  const second = await startServer({ home: world.home, port: 0, clock: () => Date.now() + later });
  onTestFinished(() => second.stop());
  // As Windows Hello makes them.
  const passkey = softPasskey(origin, { rsaBits: 2048 });
  expect((await enrol(world, await sessionFor(world, "--enrol"), passkey, { fmt: "packed" })).status).toBe(
    200,
  );
  expect(codesOf(await enrol(world, await sessionFor(world, "--enrol"), passkey))).toEqual(["proof_invalid"]);

  const { ledger } = second.broker;
  const stored = async () => [await ledger.head(), await ledger.scan({ from: "", to: "~" }, { limit: 1000 })];
  const before = await stored();
  const challenge = await challengeFrom(first);
  const good = answerTo(challenge, passkey);
  for (const [wrong, status, headers] of [
    [answerTo(challenge, softPasskey(origin)), 401],
    [{ ...answerTo(challenge, softPasskey(origin)), credential_id: good.credential_id }, 401],
    [answerTo(challenge, passkey, { flags: FLAGS.present }), 401],
    [answerTo(challenge, passkey, { origin: "https://other.example.com" }), 401],
    [answerTo(challenge.replace(/^\d/, "9"), passkey), 401],
    [answerTo("made up", passkey), 401],
    [{ ...good, challenge: await challengeFrom(first) }, 401],
    [{ ...good, ...passkey.assert(challenge) }, 401],
    [{ ...good, sig: undefined }, 400],
    [{ ...good, sig: "A".repeat(9000) }, 413],
    [good, 403, { ...page, origin: "https://other.example.com" }],
  ]) {
    expect((await hand(second, wrong, headers)).status, JSON.stringify(wrong)).toBe(status);
  }
  expect(await stored()).toEqual(before);

  const tries = await Promise.all([second, second, first].map((broker) => hand(broker, good)));
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401, 401]);
  const session = sessionFrom(
    page,
    tries.find(({ status }) => status === 200),
  );
  expect([await statusOf(first, BOARD, session), await statusOf(second, BOARD, session)]).toEqual([200, 200]);
  const signedIn = await stored();
  expect((await hand(first, good)).status).toBe(401);
  expect(await stored()).toEqual(signedIn);
  expect((await world.receipts()).at(-1)).toMatchObject({
    decision: "signed_in",
    actor: "owner",
    signed_with: "owner-passkey-2",
  });

  const slow = answerTo(await challengeFrom(first), passkey);
  later = CHALLENGE_LIFETIME_MS;
  expect((await hand(second, slow)).json.error.message).toMatch(/took too long/);
});

test("sessions are listed and ended; a second sign-in ends the browser's first, and so does revoking the passkey", async () => {
  const world = await makeWorld({ settings, humans: ["owner", "reviewer"] });
  const { broker } = world;
  const passkey = softPasskey(origin);
  const enrolling = await sessionFor(world, "--enrol");
  await enrol(world, enrolling, passkey);
  const iPhone = { ...page, "user-agent": "Mozilla/5.0 (iPhone; like Mac OS X) <b> Safari/604.1" };
  const first = sessionFrom(page, await signIn(broker, passkey, iPhone));
  const second = sessionFrom(page, await signIn(broker, passkey, { ...iPhone, ...first }));
  const [byLink, another] = [await sessionFor(world), await sessionFor(world)];
  const live = () =>
    Promise.all(
      [enrolling, first, second, byLink, another].map(
        async (each) => (await statusOf(broker, BOARD, each)) === 200,
      ),
    );
  expect(await live()).toEqual([true, false, true, true, true]);

  const { sessions } = (await send(broker, "GET /v1/console/sessions", second)).json;
  expect(sessions.map(({ is_current }) => is_current)).toEqual([false, false, true, false]);
  expect(sessions[2]).toMatchObject({ device: "Safari on iPhone", passkey: "owner-passkey-2", origin });
  expect((await world.ask("reviewer", "console", "--end", sessions[0].id)).json.error.code).toBe("not_found");
  await send(broker, "POST /v1/console/sessions/end", second, { id: sessions[0].id });
  expect(await live()).toEqual([true, false, true, true, false]);

  await world.must("owner", "agent", "revoke", "owner", "--kid", "owner-passkey-2");
  expect(await live()).toEqual([false, false, false, true, false]);
  expect((await signIn(broker, passkey)).status).toBe(401);
  expect((await world.must("owner", "console", "--sessions")).sessions).toMatchObject([
    { id: sessions[1].id },
  ]);
  await world.must("owner", "console", "--end", "all");
  expect(await live()).not.toContain(true);
});

test("a passkey from before only approves, and a new one grants no more than the page offers", async () => {
  const world = await makeWorld({ settings });
  const [old, renewed] = [softPasskey(origin), softPasskey(origin)];
  expect(await sessionAsBefore(world, { passkey_may: ["sign_in"] })).toEqual(["proof_invalid"]);
  await enrol(world, await sessionAsBefore(world), old);
  await enrol(world, await sessionFor(world, "--enrol"), renewed);
  expect((await signIn(world.broker, old)).json.error.message).toMatch(/approvals only; enrol it again/);

  const owner = world.client("owner");
  const work = await world.handoff("k", "--pushes", "5");
  async function approve(passkey, routine) {
    const review = await owner.call("review", { key: "k" });
    const terms = { ...termsToSign(review, { routine }, Date.now())[0], approver: "owner" };
    const signed = passkey.assert(approvalText(terms, { ...review, idempotency_key: "k" }));
    const kid = `owner-passkey-${passkey === old ? 2 : 3}`;
    return owner.call("approve", { key: "k", approval: { ...terms, kid, ...signed }, reviewed: true });
  }
  await world.push(work, { "src/a.js": "1" });
  for (const [passkey, routine] of [
    [old, {}],
    [renewed, { uses: ROUTINE_USES + 1 }],
    [renewed, { expiresAt: Date.now() + (ROUTINE_DAYS + 1) * DAY }],
  ]) {
    expect(codesOf(await approve(passkey, routine))).toEqual(["not_permitted"]);
  }
  expect(await world.tip("agent/k")).toBeUndefined();
  expect(await approve(old, undefined)).toMatchObject({ decision: "EXECUTED" });
  await world.push(work, { "src/a.js": "2" });
  expect(await approve(renewed, {})).toMatchObject({ decision: "EXECUTED", grant: expect.any(String) });
});

test("public_url is set with no restart, and only to an address where passkeys work", async () => {
  const world = await makeWorld();
  const set = (url) => world.ask("owner", "console", "--home", world.home, "--public-url", url);
  for (const url of ["http://waybill.example.com", "https://192.0.2.1", `${origin}/console`, "waybill"])
    expect((await set(url)).json.error.message, url).toMatch(/expected https:\/\/NAME/);
  expect((await world.run("owner", ["console", "--enrol"])).stdout).toMatch(/A phone cannot reach localhost/);
  await set(`${origin}/`);
  expect((await world.must("owner", "console")).url).toMatch(`${origin}/#/sign-in/`);
  expect((await world.must("owner", "console", "--url", world.broker.url)).url).toMatch("http://localhost:");
});
