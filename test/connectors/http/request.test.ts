import { expect, test } from "vitest";
import { approveWhatWaits, shopWorld } from "../../support/effect-worlds.ts";
import { listen } from "../../support/faults.ts";
import { refundEndpoint, SHOP_TOKEN } from "../../support/targets.ts";
import { codesOf, eventually } from "../../support/world.ts";

async function claimRefund(world, action = "refund") {
  await world.must("owner", "send", "builder", "Refund the order", "--key", "order", "--action", action);
  await world.must("builder", "claim", "order");
  return (...params) =>
    world.ask("builder", "propose", "order", "refund", ...params.flatMap((param) => ["--param", param]));
}

async function stagedRefund(...settings) {
  const { world, shop, link } = await shopWorld(...settings);
  const propose = await claimRefund(world);
  expect((await propose("charge=ch 1", "amount:=500", "note=private words")).code).toBe(3);
  return { world, shop, link, propose };
}

test("a request is shown in full, sent once as approved, confirmed, and kept out of the chain", async () => {
  const { world, shop, propose } = await stagedRefund();
  expect(shop.requests).toEqual([]);
  const { review, json } = await approveWhatWaits(world, "order");
  expect(review).toMatch(
    /Send POST http:.*\/charges\/ch%201\/refunds\n[\s\S]*idempotency-key: \w{32}\n {2}\| \{"amount":500,"note":"private words"\}/,
  );
  expect(json.decision).toBe("EXECUTED");
  expect(shop.refunds).toMatchObject([
    { url: "/charges/ch%201/refunds", body: '{"amount":500,"note":"private words"}' },
  ]);
  expect(await propose("charge=ch 1", "amount:=500", "note=private words")).toMatchObject({
    code: 0,
    json: { receipt: json.receipt },
  });
  expect(codesOf(await propose("charge=ch 1", "amount:=600"))).toEqual(["effect_already_executed"]);
  expect([shop.requests.length, await world.stateOf("order")]).toEqual([1, "verified"]);
  expect(JSON.stringify(await world.receipts()) + review + world.broker.log).not.toContain(SHOP_TOKEN);
  expect(JSON.stringify(await world.receipts())).not.toMatch(/private words|ch%201|ch 1/);
});

test("parameters cannot leave the template, the schema or what the sender fixed", async () => {
  const { world, shop } = await shopWorld();
  expect(codesOf(await world.ask("owner", "send", "builder", "x", "--action", "deploy"))).toEqual([
    "endpoint_unknown",
  ]);
  const propose = await claimRefund(world, "refund?note=fixed");
  const refused = [
    ["charge=../admin"],
    ["charge=.."],
    ["charge=a\\b"],
    ["charge="],
    ["charge:={}"],
    ["charge=c", "amount:=1001"],
    ["charge=c", "host=elsewhere"],
    ["charge=c", "note=other"],
  ];
  for (const params of refused)
    expect(codesOf(await propose("amount:=1", ...params)), params.join()).toEqual(["params_invalid"]);
  await propose("charge=c?x=1#@é%2F", "amount:=1");
  await approveWhatWaits(world, "order");
  expect(shop.requests).toMatchObject([
    { url: "/charges/c%3Fx%3D1%23%40%C3%A9%252F/refunds", body: '{"amount":1,"note":"fixed"}' },
  ]);
});

test("an approval is of one exact request, under the endpoint as it was", async () => {
  const { world, shop, propose } = await stagedRefund();
  const [, digest] = /--digest (\w+)/.exec((await world.run("owner", ["approve", "order"])).stderr);
  await propose("charge=ch 1", "amount:=999");
  expect(codesOf(await world.ask("owner", "approve", "order", "--digest", digest))).toEqual([
    "proposal_changed",
  ]);
  world.configure({ endpoints: { refund: refundEndpoint(shop.url, { method: "DELETE" }) } });
  expect(codesOf(await world.ask("owner", "review", "order"))).toEqual(["proposal_changed"]);
  expect(shop.requests).toEqual([]);
});

test("a redirect is not followed, and leaves the outcome unknown", async () => {
  const { world, shop } = await stagedRefund();
  const followed = [];
  shop.next = [
    307,
    {},
    { location: await listen((request, response) => response.end(followed.push(request.url) && "")) },
  ];
  expect(codesOf(await approveWhatWaits(world, "order"))).toEqual(["effect_unconfirmed"]);
  expect([followed, await world.stateOf("order")]).toEqual([[], "uncertain"]);
});

test("a refusal reaches the agent with its words and without the credential, and another request can follow", async () => {
  const { world, shop, propose } = await stagedRefund();
  shop.next = [402, { error: `charge too old for ${SHOP_TOKEN}` }];
  const { json } = await approveWhatWaits(world, "order");
  expect(json.reasons).toMatchObject([
    { code: "request_rejected", message: expect.stringContaining("charge too old for [secret removed]") },
  ]);
  await propose("charge=ch_2", "amount:=500");
  expect((await approveWhatWaits(world, "order")).code).toBe(0);
});

test("after silence nothing is sent again, and only an operator's own finding gives the request up", async () => {
  const { world, shop, link } = await stagedRefund();
  link.onPush = ({ cut }) => cut();
  expect(codesOf(await approveWhatWaits(world, "order"))).toEqual(["effect_unconfirmed"]);
  await eventually(
    async () => codesOf(await world.ask("owner", "reconcile", "order"))[0] === "reconcile_needs_finding",
  );
  expect(link.pushes).toBe(1);
  await world.must("owner", "reconcile", "order", "--not-executed");
  await world.reaches("order", "verified");
  expect(shop.refunds).toHaveLength(1);
});

test("an endpoint that honours the key is asked again after silence, with the same key", async () => {
  const { world, shop, link } = await stagedRefund(
    { honours_idempotency_key: true, confirm: "response" },
    { send_deadline: "30s" },
  );
  shop.honoursKey = true;
  link.onPush = ({ forward, cut }) => forward().then(cut);
  expect((await approveWhatWaits(world, "order")).json.decision).toBe("EXECUTED");
  expect([shop.refunds.length, ...shop.requests.map(({ headers }) => headers["idempotency-key"])]).toEqual([
    1,
    shop.refunds[0].key,
    shop.refunds[0].key,
  ]);
});

test("with nothing to look up, a lost answer stays unknown until an operator says what happened", async () => {
  const { world, shop, link } = await stagedRefund({ confirm: "response" });
  link.onPush = ({ forward, cut }) => forward().then(cut);
  await approveWhatWaits(world, "order");
  await eventually(async () => (await world.ask("owner", "reconcile", "order", "--executed")).code === 0);
  expect([shop.refunds.length, await world.stateOf("order")]).toEqual([1, "verified"]);
  expect((await world.receipts()).at(-1)).toMatchObject({ decision: "executed", found_by: "operator" });
});

test("a quorum on an endpoint holds whatever the plan calls the action", async () => {
  const { world, shop } = await shopWorld();
  await world.editRegistry(({ policy }) =>
    Object.assign(policy, { quorums: [{ approvers: 2, actions: ["refund"] }] }),
  );
  await claimRefund(world, "http_request:other?endpoint=refund&charge=ch_1");
  await world.ask("builder", "propose", "order", "other", "--param", "amount:=5");
  expect((await world.run("builder", ["propose", "order", "refund"])).stdout).toContain(
    "the plan has: other",
  );
  expect(codesOf(await approveWhatWaits(world, "order"))).toContain("quorum_not_met");
  expect(shop.requests).toEqual([]);
});

test("a request that is passed on keeps its name and what was fixed, and may fix more", async () => {
  const { world } = await shopWorld();
  await world.must("owner", "agent", "add", "tester", "--out", world.identityOf("tester"));
  await world.editRegistry(({ policy }) => policy.trusted_senders.push("builder"));
  await claimRefund(world, "refund?charge=ch_1");
  const pass = (action) =>
    world.ask("builder", "send", "tester", "Refund it", "--parent", "order", "--action", action);
  for (const wider of ["refund", "refund?charge=ch_2", "http_request:other?endpoint=refund&charge=ch_1"])
    expect(codesOf(await pass(wider)), wider).toEqual(["exceeds_parent"]);
  expect((await pass("refund?charge=ch_1&note=late")).code).toBe(0);
});
