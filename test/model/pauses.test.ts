import { afterEach, expect, test, vi } from "vitest";
import { runModel } from "./run.ts";

/** Which safeguard is taken out. The module below is the product's own in all else. */
const mutation = vi.hoisted(() => ({ without: undefined }));

vi.mock("../../src/decide/core/holds.ts", async (original) => {
  const real = await original();
  const holdOver = (draft, work) =>
    mutation.without === "the test for a pause" ? draft.control.hold : real.holdOver(draft, work);
  return { ...real, holdOver };
});

afterEach(() => {
  mutation.without = undefined;
});

const emphasis = { pause: 2, endPause: 1, passOn: 8, claim: 3, cancel: 0.2, restore: 0.1, hold: 0.3 };
const MUST_REACH = [
  "pause resumed",
  "paused in flight",
  "paused what was passed on",
  "approve kept for pause",
  "landing",
];
const MOST_RUNS = 40;
const STEPS = 1000;

test("pauses keep every promise", { timeout: 300_000 }, async () => {
  const total = {};
  const unreached = () => MUST_REACH.filter((situation) => !total[situation]);
  const leastRuns = Number(process.env.MODEL_STEPS ?? 0) / STEPS;
  for (let seed = 1; seed <= leastRuns || (seed <= MOST_RUNS && unreached().length > 0); seed++)
    Object.assign(total, (await runModel({ seed, steps: STEPS, emphasis })).reached);
  expect(unreached()).toEqual([]);
});

test("the model fails without the test for a pause", async () => {
  mutation.without = "the test for a pause";
  const runs = async () => {
    for (let seed = 1; seed <= MOST_RUNS; seed++) await runModel({ seed, steps: STEPS, emphasis });
  };
  await expect(runs()).rejects.toThrow(/^authority: .* while paused/);
});
