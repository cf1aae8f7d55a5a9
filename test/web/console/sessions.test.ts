import { expect, onTestFinished, test } from "vitest";
import { CSRF_HEADER, OPEN_TO_SESSIONS } from "../../../src/api/console.ts";
import { statementText } from "../../../src/api/endpoint.ts";
import { ENDPOINTS } from "../../../src/api/endpoints.ts";
import { LINK_LIFETIME_MS, SESSION_LIFETIME_MS } from "../../../src/decide/admin/sessions.ts";
import { startServer } from "../../../src/server/start.ts";
import { codesOf, makeWorld, serve } from "../../support/world.ts";
import { FLAGS, softPasskey } from "./authenticator.ts";
import { BOARD, linkFor, send, sessionFor, spend, statusOf } from "./http.ts";

test("a stranger gets the page under a strict policy, and nothing else", async () => {
  const world = await makeWorld();
  const page = await send(world.broker, "GET /", {});
  expect(page.headers["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect(page.headers["content-security-policy"]).not.toMatch(/unsafe|\*|data:/);
  expect(await statusOf(world.broker, `GET ${/src="\.([^"]+)"/.exec(page.content)[1]}`, {})).toBe(200);
  for (const path of ["session", "search?text=a", "receipts", "chain", "trends?window=7d"]) {
    expect(await statusOf(world.broker, `GET /v1/console/${path}`, {}), path).toBe(401);
  }
  expect(await statusOf(world.broker, "GET /package.json", {})).toBe(401);
  expect((await world.ask("builder", "console")).json.error.code).toBe("not_permitted");
});

test("a link works once, at any broker, and its secrets reach neither the chain nor the log", async () => {
  const world = await makeWorld();
  const second = await serve(world.home);
  const link = await linkFor(world);
  expect(await statusOf(world.broker, BOARD, link)).toBe(401);
  const tries = await Promise.all(
    [world.broker, second, world.broker, second].map((broker) => spend(broker, link)),
  );
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401, 401, 401]);
  const won = tries.find(({ status }) => status === 200);
  const [cookie, ...attributes] = won.headers["set-cookie"][0].split("; ");
  expect(attributes).toEqual(expect.arrayContaining(["HttpOnly", "SameSite=Strict"]));
  for (const broker of [world.broker, second]) {
    expect(await statusOf(broker, BOARD, { host: link.host, cookie, [CSRF_HEADER]: won.json.csrf })).toBe(
      200,
    );
  }
  const receipts = await world.receipts();
  expect(receipts.filter(({ kind }) => kind === "console").map(({ decision }) => decision)).toEqual([
    "link_issued",
    "signed_in",
  ]);
  for (const secret of [link.authorization.slice(7), cookie.split("=")[1], won.json.csrf]) {
    expect(JSON.stringify(receipts) + world.broker.log + second.log).not.toContain(secret);
  }
});

test("a session holds only with both its halves, from its own page, for what the console does", async () => {
  const world = await makeWorld();
  const session = await sessionFor(world);
  const other = await sessionFor(world);
  const DENY = "POST /v1/operations/k/deny";
  for (const [route, change, status] of [
    [BOARD, {}, 200],
    [DENY, {}, 400],
    [BOARD, { [CSRF_HEADER]: undefined }, 401],
    [BOARD, { [CSRF_HEADER]: other[CSRF_HEADER] }, 401],
    [BOARD, { cookie: undefined }, 401],
    [BOARD, { host: session.host.replace("localhost", "other.test") }, 403],
    [BOARD, { origin: "http://localhost:1" }, 403],
    [DENY, { origin: "null" }, 403],
    [DENY, { origin: undefined }, 403],
    ["POST /v1/console/links", {}, 403],
    ["GET /metrics", {}, 403],
  ]) {
    expect(
      await statusOf(world.broker, route, { ...session, ...change }),
      JSON.stringify([route, change]),
    ).toBe(status);
  }
  for (const [name, { method, path }] of Object.entries(ENDPOINTS)) {
    if (OPEN_TO_SESSIONS.includes(name)) continue;
    expect([401, 403], name).toContain(await statusOf(world.broker, `${method} ${path}`, session));
  }
  expect(
    (await spend(world.broker, { ...(await linkFor(world)), origin: "http://localhost:1" })).status,
  ).toBe(403);

  await send(world.broker, "POST /v1/console/sign-out", session);
  expect([await statusOf(world.broker, BOARD, session), await statusOf(world.broker, BOARD, other)]).toEqual([
    401, 200,
  ]);
  await world.must("owner", "rotate", "token");
  expect(await statusOf(world.broker, BOARD, other)).toBe(401);
});

test("links, the right to enrol and sessions lapse, and are then swept", async () => {
  const world = await makeWorld();
  await world.broker.stop();
  let later = 0;
  world.broker = await startServer({ home: world.home, port: 0, clock: () => Date.now() + later });
  onTestFinished(() => world.broker.stop());
  const [link, session] = [await linkFor(world), await sessionFor(world, "--enrol")];
  const describe = () => send(world.broker, "GET /v1/console/session", session);
  expect((await describe()).json).toHaveProperty("enrolment_challenge");
  later = LINK_LIFETIME_MS;
  expect((await spend(world.broker, link)).status).toBe(401);
  expect(Object.keys((await describe()).json)).toEqual([
    "name",
    "role",
    "broker",
    "expires_at",
    "passkeys",
    "registry_version",
    "holds",
  ]);
  later = SESSION_LIFETIME_MS;
  expect((await describe()).status).toBe(401);
  await linkFor(world);
  expect(await world.broker.broker.ledger.scan({ from: "pass ", to: "pass!" }, { limit: 10 })).toHaveLength(
    1,
  );
});

test("a session alone approves nothing", async () => {
  const world = await makeWorld();
  await world.push(await world.handoff("k"), { "src/a.js": "1\n" });
  const session = await sessionFor(world);
  const { proposals } = (await send(world.broker, "POST /v1/operations/k/review", session)).json;
  const approval = { ...proposals[0].approval, approver: "owner" };
  const answer = await send(world.broker, "POST /v1/operations/k/approvals", session, {
    approval,
    reviewed: true,
  });
  expect(codesOf(answer)).toEqual(["approval_unsigned"]);
  expect(await world.tip("agent/k")).toBeUndefined();
});

test("only a link that the person's key signed enrols a passkey, and only one, which proves no request", async () => {
  const world = await makeWorld();
  const owner = world.client("owner");
  const [plain, signed] = [await sessionFor(world), await sessionFor(world, "--enrol")];
  const passkey = softPasskey(signed.origin);
  const challenge = (await send(world.broker, "GET /v1/console/session", signed)).json.enrolment_challenge;
  const enrol = (session, ...made) =>
    send(world.broker, "POST /v1/console/passkeys", session, passkey.register(...made));

  for (const refused of [
    await enrol(plain, challenge),
    await enrol(signed, "b3RoZXI"),
    await enrol(signed, challenge, { flags: FLAGS.present }),
    await enrol(signed, challenge, { origin: "http://localhost:1" }),
    await enrol(signed, challenge, { fmt: "packed", statement: { x5c: [new Uint8Array(8)] } }),
    await enrol(signed, challenge, { fmt: "packed", statement: { sig: new Uint8Array(70) } }),
  ]) {
    expect(codesOf(refused)).toEqual(["proof_invalid"]);
  }
  const raced = await Promise.all([enrol(signed, challenge), enrol(signed, challenge)]);
  expect(raced.map(({ status }) => status).sort()).toEqual([200, 409]);
  const enrolled = (await world.receipts()).filter(({ decision }) => decision === "passkey_enrolled");
  expect(enrolled).toMatchObject([{ actor: "owner", signed_with: "owner-1" }]);
  expect(enrolled[0].registry.agents.owner.keys.slice(1)).toEqual([
    {
      kid: "owner-passkey-2",
      ...passkey.entry,
      webauthn: { ...passkey.entry.webauthn, may: ["sign_in", "routine_grant", "resume"] },
    },
  ]);

  const proofOf = (name, input) => ({
    kid: "owner-passkey-2",
    registry_version: 2,
    sig: passkey.signBytes(statementText(owner.identity.broker, name, input, 2)),
  });
  const rotation = { token_sha256: "a".repeat(64) };
  expect(codesOf(await owner.call("rotate", { ...rotation, proof: proofOf("rotate", rotation) }))).toEqual([
    "proof_invalid",
  ]);
  const link = { code_sha256: "b".repeat(64), origin: signed.origin };
  const bearer = { authorization: `Bearer ${owner.identity.token}` };
  const linked = await send(world.broker, "POST /v1/console/links", bearer, {
    ...link,
    proof: proofOf("link", link),
  });
  expect(codesOf(linked)).toEqual(["proof_invalid"]);
});
