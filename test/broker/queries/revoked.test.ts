import { expect, test } from "vitest";
import { signedApproval } from "../../../src/client/approve.ts";
import { callConsole } from "../../../src/client/console.ts";
import { makeWorld } from "../../support/world.ts";

test("revoking somebody hides neither their work nor what they let out", async () => {
  const world = await makeWorld({ agents: ["builder", "checker"], humans: ["owner", "colleague"] });
  await world.editRegistry(({ policy }) => {
    policy.trusted_approvers = ["checker"];
  });
  const owner = world.client("owner");
  const approveAs = async (name) => {
    const [{ approval: terms }] = (await owner.call("review", { key: "job" })).proposals;
    const subject = { idempotency_key: "job", from: "owner", to: "builder" };
    await owner.call("approve", {
      key: "job",
      approval: await signedApproval(world.client(name), subject, terms),
    });
  };
  const unseen = (name) => callConsole(world.client(name), "unseen", {});
  const work = await world.handoff("job", "--pushes", "2");
  const first = await world.push(work, { "src/a.txt": "a" });
  await approveAs("checker");
  expect(await world.tip("agent/job")).toBe(first.commit);

  await world.editRegistry(({ policy }) => {
    policy.trusted_approvers = ["colleague"];
  });
  await world.push(work, { "src/b.txt": "b" });
  await approveAs("colleague");
  const receipts = (await unseen("colleague")).landings.map(({ receipt }) => receipt);
  await callConsole(world.client("colleague"), "markSeen", { receipts });
  expect((await unseen("colleague")).count).toBe(0);

  for (const [key, to] of [
    ["a", "builder"],
    ["b", "checker"],
    ["c", "builder"],
    ["d", "checker"],
  ])
    await owner.call("report", { key, event: "delegated", to });
  for (const key of ["a", "job"]) await owner.call("cancel", { key });
  await world.client("builder").call("report", { key: "c", event: "accepted" });
  await world.editRegistry(({ agents, policy }) => {
    delete agents.checker;
    delete agents.colleague;
    policy.trusted_approvers = ["owner"];
  });
  await world.restart();

  // The agent's approval is still no review, and the person's still is one.
  expect((await unseen("owner")).landings).toMatchObject([
    {
      effect: { pins: { commit: first.commit } },
      authority: { by: "agent_approval", approvers: ["checker"] },
    },
  ]);
  expect((await callConsole(owner, "trends", { window: "24h" })).decisions.asked).toBe(1);

  const listed = [];
  for (let after: string | undefined, isFirst = true; isFirst || after; isFirst = false) {
    const page = await owner.call("status", { limit: 1, after });
    listed.push(...page.operations.map(({ operation_id, need }) => [operation_id, need?.action]));
    after = page.next;
  }
  expect(listed.slice(0, 2).sort()).toEqual([
    ["b", "cancel"],
    ["d", "cancel"],
  ]);
  expect([listed[2], listed.length]).toEqual([["c", undefined], 5]);

  const adding = ["agent", "add", "colleague", "--human", "--out", world.identityOf("successor")];
  await world.run("owner", adding, { env: { WAYBILL_PASSPHRASE: "a long enough passphrase" } });
  expect((await unseen("successor")).count).toBe(1);
}, 240_000);
