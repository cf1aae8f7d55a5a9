import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { approveReview } from "../../../src/client/index.ts";
import { listen } from "../../support/faults.ts";
import { refundEndpoint, SHOP_TOKEN, startShop } from "../../support/targets.ts";
import { codesOf, makeWorld } from "../../support/world.ts";

async function approve(world, key) {
  const owner = world.client("owner");
  return [await approveReview(owner, await owner.call("review", { key }))].flat()[0];
}

async function resume(world, agent) {
  const owner = world.client("owner");
  const { pauses } = await owner.call("whoami", {});
  const hold = pauses.find((each) => each.agent === agent).id;
  return owner.callSigned("resume", { agent, hold, registry_confirmed: false });
}

test("a pause stops one agent and what it passed on, through a restart, until a signed resume", async () => {
  const world = await makeWorld({ agents: ["builder", "helper", "tester"] });
  await world.editRegistry((registry) => registry.policy.trusted_senders.push("builder"));
  const work = await world.handoff("job");
  const { commit } = await world.push(work, { "src/a.txt": "a" });
  await world.must("builder", "send", "helper", "Help", "--key", "child", "--parent", "job");
  await world.must("owner", "send", "tester", "Test", "--key", "other");
  const owner = world.client("owner");
  const claim = (name, key) =>
    world.client(name).call("claim", { key, claim_token: `ct_${key.padEnd(43, "x")}` });

  expect(codesOf(await world.client("tester").call("hold", { agent: "builder" }))).toEqual(["not_permitted"]);
  for (const agent of ["buidler", "owner"])
    expect(codesOf(await owner.call("hold", { agent }))).toEqual(["no_such_agent"]);
  const paused = await world.run("owner", ["hold", "--agent", "builder"]);
  expect(paused).toMatchObject({ code: 0, stdout: expect.stringContaining("resume --agent builder") });
  await world.restart();

  expect(await approve(world, "job")).toMatchObject({ result: "kept", waiting_for: "pause:builder" });
  expect((await world.push(work, { "src/b.txt": "b" })).stderr).toMatch(/Refused[\s\S]*agent_paused/);
  expect(codesOf(await claim("helper", "child"))).toEqual(["agent_paused"]);
  expect((await claim("tester", "other")).decision).toBe("ACCEPT");
  const { stdout } = await world.run("owner", ["status"]);
  expect(stdout).toMatch(/job .* waiting for an operator to resume builder, which is paused/);
  expect(stdout).toMatch(
    /child .* it waits, because owner paused builder.*\n.*waybill resume --agent builder/,
  );
  expect((await world.show("other")).held).toBeUndefined();

  // The end of a hold on everything does not end the pause, and a signature for the one does not serve the other.
  await owner.call("hold", {});
  const { hold } = await owner.call("whoami", {});
  const misdirected = await owner.callSigned("resume", { agent: "builder", hold, registry_confirmed: false });
  expect(codesOf(misdirected)).toEqual(["proof_invalid"]);
  expect((await world.run("owner", ["resume"])).stdout).toBe(
    "The broker has resumed.\nbuilder is still paused. Let it go on with: waybill resume --agent builder\n",
  );
  expect(await world.tip("agent/job")).toBeUndefined();

  expect((await world.must("owner", "resume", "--agent", "builder")).going_out).toMatchObject([
    { key: "job" },
  ]);
  await world.reaches("job", "verified");
  expect(await world.tip("agent/job")).toBe(commit);
  expect(
    (await world.receipts()).filter(({ kind, decision }) => kind === "pause" && decision !== "denied"),
  ).toMatchObject([
    { decision: "paused", actor: "owner", agent: "builder" },
    { decision: "resumed", actor: "owner", agent: "builder", signed_with: expect.any(String) },
  ]);
});

test("a pause, a revoked grant and a revoked agent each stop a send that is past the barrier", async () => {
  const shop = await startShop();
  // After its intent, the broker asks the shop whether it has the refund already. The stop comes during that.
  let duringLook: (() => Promise<unknown>) | undefined;
  const url = await listen(async (incoming, outgoing) => {
    const stop = duringLook;
    duringLook = undefined;
    await stop?.();
    const { method, headers } = incoming;
    incoming.pipe(
      request(shop.url + incoming.url, { method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  });
  const world = await makeWorld();
  writeFileSync(join(world.home, "shop-token"), SHOP_TOKEN, { mode: 0o600 });
  world.configure({ endpoints: { refund: refundEndpoint(url) } });
  const owner = world.client("owner");
  const refund = (charge) =>
    world.client("builder").call("call", { name: "refund", params: { charge, amount: 5 } });
  const stopping = (stop) => {
    const seen = { inFlight: undefined };
    duringLook = async () => {
      await stop();
      seen.inFlight = (await owner.call("outgoing", { agent: "builder" })).in_flight.length;
    };
    return seen;
  };

  const { id } = await world.must("owner", "grant", "builder", "--tool", "refund");
  let seen = stopping(() => owner.call("hold", { agent: "builder" }));
  expect([(await refund("ch_1")).result, seen.inFlight]).toEqual(["refused", 1]);
  expect(codesOf(await refund("ch_2"))).toEqual(["agent_paused"]);
  await resume(world, "builder");
  expect((await refund("ch_3")).result).toBe("done");

  seen = stopping(() => owner.call("revokeGrant", { id }));
  expect([(await refund("ch_4")).result, seen.inFlight]).toEqual(["refused", 1]);

  // Under a person's approval and no grant, so that only the agent's own standing can stop it.
  await world.must("owner", "send", "builder", "Refund it", "--key", "order", "--action", "refund");
  await world.must("builder", "claim", "order");
  await world.ask("builder", "propose", "order", "refund", "--param", "charge=ch_5", "--param", "amount:=5");
  seen = stopping(() => world.must("owner", "agent", "revoke", "builder"));
  expect((await approve(world, "order")).result).not.toBe("done");
  expect(seen.inFlight).toBe(1);
  expect(shop.refunds).toMatchObject([{ url: "/charges/ch_3/refunds" }]);
  expect(await world.show("order")).toMatchObject({
    receiver_revoked: true,
    response: expect.stringContaining("waybill cancel"),
  });
});
