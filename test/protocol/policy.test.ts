import { expect, test } from "vitest";
import { loadRegistry } from "../../src/checker/check.ts";
import { parseRegistry } from "../../src/protocol/registry.ts";

const merged = (top, own) =>
  parseRegistry({ policy: top, agents: { builder: { policy: own } } }).policyFor("builder");

test.each([
  ["forbidden", ["a"], ["b", "a"], { forbidden: ["a", "b"] }],
  ["approval_required_for", ["a"], [], { approvalRequiredFor: ["a"] }],
  ["forbidden_paths", ["a"], null, { forbiddenPaths: ["a"] }],
  ["allowed_tools", ["a", "b"], ["b", "c"], { allowedTools: ["b"] }],
  ["allowed_tools", ["a"], undefined, { allowedTools: ["a"] }],
  ["allowed_tools", ["a"], null, { allowedTools: [] }],
  ["allowed_tools", undefined, undefined, { allowedTools: undefined }],
  ["trusted_approvers", ["a"], ["b"], { trustedApprovers: [] }],
  ["trusted_senders", ["a"], ["a", "b"], { trustedSenders: ["a"] }],
  ["allowed_paths", ["src/**"], ["**"], { allowedPaths: [["src/**"], ["**"]] }],
  ["allowed_branches", ["agent/**"], null, { allowedBranches: [["agent/**"], []] }],
  ["budget", { usd: 1, tokens: 9 }, { usd: 2, tokens: 0 }, { budget: { usd: 1, tokens: 0 } }],
  ["max_ttl_hours", 1, 2, { maxTtlHours: 1 }],
  ["lifecycle_limits", { ack_seconds: 5 }, { ack_seconds: 9 }, { lifecycleLimits: { ack_seconds: 5 } }],
  ["require_signatures", true, false, { requireSignatures: true }],
  ["require_approval_commit_pin", undefined, undefined, { requireApprovalCommitPin: true }],
  ["require_approval_commit_pin", undefined, false, { requireApprovalCommitPin: false }],
  ["exclusive_paths", false, true, { exclusivePaths: true }],
  [
    "defaults",
    { forbidden: [], on_failure: "a" },
    { on_failure: "b" },
    { defaults: { forbidden: [], on_failure: "b" } },
  ],
])("%s: %j, then %j", (key, top, own, expected) => {
  expect(merged({ [key]: top }, { [key]: own })).toMatchObject(expected);
});

test.each([
  ["[]", "not a JSON object"],
  ['{"agents": null}', "agents"],
  ['{"agents": {"builder": null}}', "agents.builder"],
  ['{"policy": {"alowed_tools": []}}', "alowed_tools"],
  ['{"policy": {"__proto__": []}}', "__proto__"],
  ['{"policy": {"budget": {"eur": 1}}}', "eur"],
  ['{"policy": {"budget": {"usd": "5"}}}', "budget.usd: expected a number"],
  ['{"policy": {"forbidden": "push"}}', "forbidden"],
  ['{"policy": {"max_ttl_hours": 0}}', "max_ttl_hours"],
  ['{"policy": {"require_signatures": "no"}}', "require_signatures"],
  ['{"agents": {"builder": {"policy": {"capability": {}}}}}', "capability"],
  ['{"forbidden_paths": ["src/**"]}', "forbidden_paths is a rule"],
  ['{"agents": {"builder": {"allowed_paths": []}}}', "only in agents.builder.policy"],
  ['{"agents": {"builder": {"polcy": {"allowed_paths": []}}}}', "agents.builder.polcy"],
  ['{"revocation": {"revoked_kids": [{}]}}', "revocation"],
])("%s is malformed, and the message names %s", (text, named) => {
  const message = expect.stringContaining(named);
  expect(() => loadRegistry(text)).toThrow(expect.objectContaining({ code: "registry_malformed", message }));
});
