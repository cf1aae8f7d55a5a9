import { cpSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { approveWhatWaits, shopWorld } from "../../support/effect-worlds.ts";
import { tempFolder } from "../../support/git.ts";
import { brokerStateOf, codesOf, eventually } from "../../support/world.ts";

const propose = (world, key = "order", name = "builder") =>
  world.ask(name, "propose", key, "refund", "--param", "charge=ch_1", "--param", "amount:=500");

async function stagedRefund(...settings) {
  const scene = await shopWorld(...settings);
  const { world } = scene;
  await world.must("owner", "send", "builder", "Refund the order", "--key", "order", "--action", "refund");
  await world.must("builder", "claim", "order");
  expect((await propose(world)).code).toBe(3);
  return scene;
}

const STOPS = {
  cancel: ["cancel", "order"],
  deny: ["deny", "order", "--reason", "Wrong order"],
  hold: ["hold"],
};

test.for(Object.keys(STOPS))(
  "%s is taken while an outcome is unknown, and settling then sends nothing",
  async (stop) => {
    const { world, shop, link } = await stagedRefund({}, { send_deadline: "2s" });
    link.onPush = ({ fail }) => fail(502);
    expect(await approveWhatWaits(world, "order")).toMatchObject({ code: 4, json: { result: "unknown" } });
    expect((await propose(world)).code).toBe(4);

    expect((await world.must("owner", ...STOPS[stop])).in_flight).toMatchObject([
      { key: "order", action: "refund" },
    ]);
    const settled = await eventually(async () => {
      const answer = await world.ask("owner", "reconcile", "order", "--not-executed");
      return answer.code === 0 && answer.json;
    });
    expect(settled.going_out?.length).toBe(stop === "hold" ? 1 : undefined);
    const again = await propose(world);
    expect(again.json.result).toBe(stop === "cancel" ? "refused" : "kept");
    expect([link.pushes, shop.refunds]).toEqual([1, []]);
  },
);

test("what was in flight at a cancellation is receipted when it lands", async () => {
  const { world, link } = await stagedRefund();
  let arrive: () => Promise<unknown>;
  link.onPush = ({ forward, fail }) => {
    arrive = forward;
    fail(502);
  };
  await approveWhatWaits(world, "order");
  await world.must("owner", "cancel", "order");
  expect(await world.stateOf("order")).toBe("uncertain");
  await arrive();
  await world.reaches("order", "closed");
  expect((await world.receipts()).at(-1)).toMatchObject({
    decision: "executed",
    effect: { action: "refund" },
  });
  expect((await world.must("owner", "cancel", "order")).landed).toMatchObject([{ action: "refund" }]);
});

test("a request is not repeated under its idempotency key once the work is stopped", async () => {
  const { world, link } = await stagedRefund({ honours_idempotency_key: true }, { send_deadline: "60s" });
  link.onPush = async ({ fail }) => {
    await world.client("owner").call("deny", { key: "order", text: "Wrong order" });
    fail(502);
  };
  expect((await approveWhatWaits(world, "order")).code).toBe(4);
  expect(link.pushes).toBe(1);
});

test("a denial with nothing staged withdraws an approval that was given up front", async () => {
  const { world } = await shopWorld();
  const work = await world.handoff("job", "--approve");
  await world.must("owner", "deny", "job", "--reason", "I want to read it first");
  expect((await world.push(work, { "src/a.txt": "a" })).stderr).toContain("Staged");
});

test("a request that its target shows already is not sent, though the ledger has forgotten it", async () => {
  const { world, shop } = await stagedRefund();
  await world.broker.stop();
  // The whole machine is put back, with the checkpoint that would have shown it.
  const copies = [world.home, brokerStateOf(world.home)].map((folder) => [folder, tempFolder()]);
  for (const [folder, copy] of copies) cpSync(folder, copy, { recursive: true });
  await world.start();
  await approveWhatWaits(world, "order");
  await world.broker.stop();
  for (const [folder, copy] of copies) {
    rmSync(folder, { recursive: true });
    cpSync(copy, folder, { recursive: true });
  }
  await world.start();
  expect((await approveWhatWaits(world, "order")).json.advice).toMatch(/nothing was sent/);
  expect([shop.requests.length, await world.stateOf("order")]).toEqual([1, "verified"]);
});

async function passedOn() {
  const scene = await stagedRefund();
  const { world } = scene;
  await world.must("owner", "agent", "add", "helper", "--out", world.identityOf("helper"));
  await world.editRegistry((registry) => registry.policy.trusted_senders.push("builder"));
  for (const key of ["child", "sibling"]) {
    await world.must(
      "builder",
      "send",
      "helper",
      "Refund it",
      "--key",
      key,
      "--parent",
      "order",
      "--action",
      "refund",
    );
    await world.must("helper", "claim", key);
    expect((await propose(world, key, "helper")).code).toBe(3);
  }
  return scene;
}

test("a planned action has one effect, whoever in the family performs it", async () => {
  const { world, shop } = await passedOn();
  expect((await approveWhatWaits(world, "child")).code).toBe(0);
  expect(await world.show("order")).toMatchObject({
    state: "verified",
    brief: { effects: [{ state: "executed" }] },
  });
  expect((await propose(world)).json.result).toBe("done");
  expect(codesOf(await approveWhatWaits(world, "sibling"))).toEqual(["effect_already_executed"]);
  expect(shop.requests.length).toBe(1);
});

test("a parent does not send what its child has in flight, and a denial reaches the children", async () => {
  const { world, link } = await passedOn();
  link.onPush = ({ fail }) => fail(502);
  expect((await approveWhatWaits(world, "child")).code).toBe(4);
  expect((await approveWhatWaits(world, "order")).json.waiting_for).toBe("retry:effect_under_way");
  expect((await world.must("owner", "deny", "order", "--reason", "No")).in_flight).toMatchObject([
    { key: "child" },
  ]);
  expect((await world.show("sibling")).staged).toBeUndefined();
  expect(link.pushes).toBe(1);
});
