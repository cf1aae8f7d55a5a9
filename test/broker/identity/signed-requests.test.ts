import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { issueLink, LINK_LIFETIME_MS } from "../../../src/decide/admin/sessions.ts";
import { open } from "../../store/support.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

/** Runs a command through a proxy in front of the test's broker, and gives the body that it posted. */
async function postedBy(world, ...args) {
  let posted: unknown;
  const proxy = createServer(async (request, response) => {
    const body = (await text(request)) || undefined;
    if (body) posted = JSON.parse(body);
    const headers = { authorization: request.headers.authorization, "content-type": "application/json" };
    const answer = await fetch(world.broker.url + request.url, { method: request.method, headers, body });
    response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  await world.must("owner", ...args, "--url", `http://127.0.0.1:${proxy.address().port}`);
  return posted;
}

test("a signed resume lifts no later hold, and a signed rotation replaces no later key", async () => {
  const world = await makeWorld();
  const owner = world.client("owner");
  const whileRunning = await postedBy(world, "resume");
  await owner.call("hold", {});
  const ofFirstHold = await postedBy(world, "resume");
  await owner.call("hold", {});
  for (const request of [
    whileRunning,
    ofFirstHold,
    { ...ofFirstHold, hold: (await owner.call("whoami", {})).hold },
  ])
    expect(codesOf(await owner.call("resume", request))).toEqual(["proof_invalid"]);
  expect((await owner.call("status", {})).hold).toBeDefined();

  const rotation = await postedBy(world, "rotate", "broker-key");
  const { kid } = await owner.call("checkpoint", {});
  expect(codesOf(await owner.call("rotateBrokerKey", rotation))).toEqual(["proof_invalid"]);
  expect((await owner.call("checkpoint", {})).kid).toBe(kid);
  await world.receipts();
});

test("a signed link is not issued again once it has lapsed, and an unsigned one is forgotten", async () => {
  const ledger = await open(undefined);
  const caller = { name: "owner", isHuman: true, isOperator: true, registryVersion: 0 };
  const issue = (codeSha256, delay, signedWith = undefined) =>
    ledger.submit((state, link, now) => issueLink(state, link, now + delay), {
      caller,
      codeSha256,
      signedWith,
      tokenSha256: "token",
      origin: "http://localhost",
    });
  const key = { kid: "owner-1", publicKey: "key" };
  await issue("signed", 0, key);
  await issue("unsigned", 0);
  await issue("later", 2 * LINK_LIFETIME_MS);
  expect(await issue("signed", 2 * LINK_LIFETIME_MS, key)).toEqual({ decision: "UNCHANGED" });
  expect(await ledger.get("pass", "unsigned")).toBeUndefined();
});

test("a grant that a restore has forgotten cannot be handed in again, but a new one can", async () => {
  const world = await makeWorld();
  const terms = ["grant", "builder", "--push", "origin:agent/**", "--paths", "**"];
  await world.must("owner", "backup", "backup", "--home", world.home);
  const forgotten = await postedBy(world, ...terms);
  await world.broker.stop();
  await world.must("owner", "restore", "backup", "--home", world.home);
  await world.start();
  await world.must("owner", "resume", "--registry-confirmed");
  expect(codesOf(await world.client("owner").call("grant", forgotten))).toEqual(["grant_ended"]);
  await world.must("owner", ...terms);
});
