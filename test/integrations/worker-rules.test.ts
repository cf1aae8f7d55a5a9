import { expect, test } from "vitest";
import { argumentsFor } from "../../src/integrations/worker/agents.ts";
import { afterFailure, isRetryDue, mayTakeWork, pauseAfter } from "../../src/integrations/worker/failing.ts";
import { Transcript } from "../../src/integrations/worker/transcript.ts";

test("a command that was written out gets what it lacks, and nothing twice", () => {
  const words = (agent, given) => argumentsFor(agent, given.split(" ").filter(Boolean), ["--free"]).join(" ");
  expect(words("claude", "-p --output-format=text")).toBe("-p --verbose --free --output-format=text");
  expect(words("codex", "exec --json")).toBe("exec --free --json");
  expect(words("opencode", "-m x")).toBe("run --format json --auto --free -m x");
});

// As each agent wrote it when its model's API refused the first request, less the members that are not read.
test.each([
  [
    "claude",
    {
      type: "assistant",
      message: { content: [{ type: "text", text: "No credit" }] },
      error: "billing_error",
    },
    {
      type: "result",
      subtype: "success",
      is_error: true,
      result: "No credit",
      total_cost_usd: 0,
      modelUsage: {},
    },
  ],
  [
    "codex",
    { type: "item.completed", item: { type: "error", message: "Model metadata not found" } },
    { type: "turn.failed", error: { message: "No credit" } },
  ],
  ["opencode", { type: "error", error: { name: "APIError", data: { message: "No credit" } } }],
])("an error of %s's model is neither work nor last words", (agent, ...events) => {
  const transcript = new Transcript(agent, [], () => {});
  for (const line of [...events.map((event) => JSON.stringify(event)), "{", '{"type":null}'])
    transcript.read("stdout", line);
  const { hasFailed, hasWorked, error, usage } = transcript;
  expect({ hasFailed, hasWorked, error, usage }).toEqual({
    hasFailed: true,
    hasWorked: false,
    error: "No credit",
  });
});

test("failures back off, hold the queue but for one second opinion, and turn to the handoff if others go well", () => {
  expect([1, 2, 3, 6, 1000].map(pauseAfter)).toEqual([2000, 8000, 32_000, 600_000, 600_000]);
  const failing = (count) => ({ count, at: 1000, error: "" });
  expect([
    isRetryDue(failing(2), 8999, 0),
    isRetryDue(failing(2), 9000, 0),
    isRetryDue(failing(2), 2000, 1500),
  ]).toEqual([false, true, true]);
  const counts = [[], [5], [6], [9, 9]];
  expect(counts.map((each) => mayTakeWork(each.map(failing), 0))).toEqual([true, false, true, false]);
  expect(mayTakeWork([failing(6)], 1)).toBe(false);
  expect(afterFailure(failing(6), { error: "", now: 3000, workedAt: 500 }).count).toBe(7);
  expect(afterFailure(failing(6), { error: "", now: 3000, workedAt: 2000 })).toBeUndefined();
});

test("an agent is silent unless its model answers, in events or in plain text", () => {
  const wasSilent = (agent, stream, line) => {
    const transcript = new Transcript(agent, [], () => {});
    transcript.read(stream, line);
    return transcript.wasSilent;
  };
  expect([
    wasSilent("opencode", "stderr", "No such model"),
    wasSilent("codex", "stdout", '{"type":"error","message":"Reconnecting"}'),
    wasSilent("opencode", "stdout", '{"type":"text","part":{"text":"All is well"}}'),
    wasSilent("claude", "stdout", "All is well"),
    wasSilent(undefined, "stdout", ""),
  ]).toEqual([true, true, false, false, false]);
});
