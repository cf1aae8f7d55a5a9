import { Agent, Runner, RunState, tool } from "@openai/agents-core";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents-core/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { recordRun } from "../../src/integrations/openai-agents.ts";
import { makeWorld } from "../support/world.ts";

function team(execute = () => "secret result") {
  const refund = tool({
    name: "refund",
    description: "",
    parameters: z.object({ note: z.string() }),
    needsApproval: true,
    execute,
  });
  const billing = new Agent({
    name: "billing",
    tools: [refund],
    model: new ScriptedModel([
      [functionCall("refund", { note: "secret input" }, { callId: "2" })],
      [assistantMessage("Refunded.")],
    ]),
  });
  const model = new ScriptedModel([[functionCall("transfer_to_billing", {}, { callId: "1" })]]);
  return new Agent({ name: "triage", handoffs: [billing], model });
}

const eventsOf = (receipts, key) =>
  receipts.flatMap(({ events = [] }) => events).filter(({ operation_id }) => operation_id === key);

test("the real SDK's handoff, approval wait and finish are recorded, apart for runs that share a runner", async () => {
  const world = await makeWorld();
  const client = world.client("builder");
  const runner = new Runner({ tracingDisabled: true });
  const handIn = ({ finalOutput }) => [{ path: "reply.txt", content: Buffer.from(finalOutput) }];
  const recording = { client, runner, key: "one", expect: "reply.txt", handIn };
  const triage = team();
  const [paused] = await Promise.all([
    recordRun(recording, () => runner.run(triage, "secret prompt")),
    recordRun({ client, runner, key: "two" }, () => runner.run(team(), "secret prompt")),
    runner.run(team(), "not recorded"),
  ]);
  expect(await world.show("one")).toMatchObject({ state: "waiting", waiting_for: "approval of refund" });

  const state = await RunState.fromString(triage, paused.state.toString());
  state.approve(state.getInterruptions()[0]);
  const later = new Runner({ tracingDisabled: true });
  const result = await recordRun({ ...recording, runner: later }, () => later.run(triage, state));
  expect(result.finalOutput).toBe("Refunded.");
  await world.reaches("one", "verified");

  const receipts = await world.receipts();
  const story = (key) =>
    eventsOf(receipts, key)
      .map(({ event }) => event)
      .join(" ");
  expect(story("two")).toBe("delegated accepted delegated accepted waiting");
  expect(story("one")).toBe(`${story("two")} progress progress completed outcome_verified`);
  expect(eventsOf(receipts, "one")[2].reason).toBe("triage to billing");
  expect(JSON.stringify(receipts)).not.toContain("secret");
  await expect(recordRun(recording, () => expect.unreachable())).rejects.toMatchObject({
    code: "operation_ended",
  });
});

test("a run that throws is not completed, and a broker that goes away loses no result", async () => {
  const world = await makeWorld();
  const runner = new Runner({ tracingDisabled: true });
  const errors = [];
  const recording = {
    client: world.client("builder"),
    runner,
    key: "one",
    onError: ({ code }) => errors.push(code),
  };
  const broken = new Agent({ name: "broken", model: new ScriptedModel([]) });
  await expect(recordRun(recording, () => runner.run(broken, "go"))).rejects.toThrow("no scripted steps");
  expect(await world.stateOf("one")).toBe("working");

  const agent = new Agent({ name: "solo", model: new ScriptedModel([[assistantMessage("Done.")]]) });
  const result = await recordRun(recording, () => world.broker.stop().then(() => runner.run(agent, "go")));
  expect([result.finalOutput, errors]).toEqual(["Done.", ["broker_unreachable"]]);
});
