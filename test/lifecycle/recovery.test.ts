import { expect, test } from "vitest";
import { STATES } from "../../src/api/vocabulary.ts";
import { parseExpectation } from "../../src/lifecycle/expectation.ts";
import { fittingStep, recoveryRuleSchema, stepUnderRule } from "../../src/lifecycle/recovery.ts";

const RULE = {
  name: "retry",
  states: ["orphaned", "stuck", "failed_outcome"],
  authority: "owner",
  max_attempts: 3,
  time_limit: "1m",
  success: "outcome_verified",
};
const packet = { onFailure: "retry_with_budget", budgetUsd: 0.1 };
const tried = (attempts, lastStep) => ({ attempts, redeliveries: attempts, firstAt: 0, lastAt: 0, lastStep });
const patient = (state, { cause, ...fields }) => ({ classification: { state, cause }, packet, ...fields });
const outcome = (answer) => answer.step ?? answer.limit ?? "none";
const absent = { cause: "outcome_failed", expected: "report.json" };

test.each([
  ["orphaned", {}, "redeliver"],
  ["stuck", {}, "fence_and_redeliver"],
  ["stuck", { packet: undefined }, "none"],
  ["orphaned", { packet: undefined }, "none"],
  ["stuck", { packet: undefined, idempotent: true }, "redeliver"],
  ["failed_outcome", absent, "request_artifact"],
  ["failed_outcome", { ...absent, recovery: tried(1, "request_artifact") }, "verify"],
  ["failed_outcome", { ...absent, cause: "never_verified" }, "verify"],
  ["failed_outcome", { ...absent, expected: "test:unit" }, "verify"],
  ["failed_outcome", { cause: "never_verified", idempotent: true }, "request_artifact"],
])("%s with %j takes the step %s", (state, fields, step) => {
  expect(outcome(fittingStep(patient(state, fields)))).toBe(step);
});

test("no other state is ever recovered", () => {
  const recovered = STATES.filter(
    (state) => "step" in stepUnderRule(patient(state, { idempotent: true }), RULE, 0),
  );
  expect(recovered).toEqual(["failed_outcome", "stuck", "orphaned"]);
});

const byCost = { time_limit: undefined, cost_limit_usd: 0.3, max_attempts: 9 };
const escalating = { packet: { ...packet, onFailure: "escalate" } };

// biome-ignore format: a table reads best with a row to a line
test.each([
  ["the last attempt", "orphaned", { recovery: tried(2) }, {}, 0, "redeliver"],
  ["one too many", "orphaned", { recovery: tried(3) }, {}, 0, "max_attempts"],
  ["at the time limit", "orphaned", { recovery: tried(1) }, {}, 60_000, "redeliver"],
  ["past the time limit", "orphaned", { recovery: tried(1) }, {}, 60_001, "time_limit"],
  ["three times 0.1 against 0.3", "orphaned", { recovery: tried(2) }, byCost, 0, "redeliver"],
  ["past the cost limit", "orphaned", { recovery: tried(3) }, byCost, 0, "cost_limit"],
  ["a cost limit on work of no stated cost", "orphaned", { packet: undefined, idempotent: true }, byCost, 0, "cost_limit"],
  ["no packet, and not idempotent", "stuck", { packet: undefined }, {}, 0, "not_idempotent"],
  ["on_failure forbids a redelivery", "stuck", escalating, {}, 0, "on_failure"],
  ["but not asking for the artifact", "failed_outcome", { ...escalating, ...absent }, {}, 0, "request_artifact"],
])("under a rule: %s", (_name, state, fields, rule, now, expected) => {
  expect(outcome(stepUnderRule(patient(state, fields), { ...RULE, ...rule }, now))).toBe(expected);
});

test("a rule must state its authority, attempts, limit and evidence, and may not touch a wait", () => {
  const isValid = (change) => recoveryRuleSchema.safeParse({ ...RULE, ...change }).success;
  const omissions = ["authority", "max_attempts", "time_limit", "success"].map((name) => ({
    [name]: undefined,
  }));
  expect([{}, byCost].map(isValid)).toEqual([true, true]);
  expect([...omissions, { states: ["waiting"] }, { states: ["uncertain"] }].filter(isValid)).toEqual([]);
});

test.each([
  ["review", { kind: "review" }],
  ["http:health", { kind: "http", name: "health" }],
  ["file:review", { kind: "file", path: "review" }],
  [`./out/a.json#sha256=${"AB".repeat(32)}`, { kind: "file", path: "out/a.json", sha256: "ab".repeat(32) }],
])("the expected artifact %s", (reference, expectation) => {
  expect(parseExpectation(reference)).toEqual(expectation);
});
