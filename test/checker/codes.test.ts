import { expect, test } from "vitest";
import { check, sodiumCrypto } from "../../src/index.ts";
import { CHECKER_REASONS } from "../../src/protocol/reasons/checker.ts";
import { baseCode } from "../../src/protocol/reasons.ts";
import {
  approvalBy,
  approved,
  codesOf,
  edited,
  entryOf,
  NOW,
  packetWith,
  registryWith,
  sha256,
  workspace,
} from "../support/packets.ts";

const twoKeys = (agent) => edited(registryWith(), { [`agents.${agent}.keys.1`]: entryOf(agent, "second") });
const tampered = (edits) => ({ packet: edited(packetWith(), edits) });
const approval = (edits, terms?) => ({ edits: approved(edited(approvalBy("owner", terms), edits)) });
const evidence = (edits) => ({
  edits: {
    "acceptance.evidence.1": {
      kind: "code_text",
      verbatim: true,
      ref: "task.md#L1",
      sha256: sha256("old"),
      ...edits,
    },
  },
  verifyEvidence: true,
});

const CASES = [
  ["packet_unreadable", "invalid", { packet: "{" }],
  ["duplicate_field:to", "invalid", { packet: '{"handoff": {"to": 1, "to": 2}}' }],
  ["malformed:non_finite_number", "invalid", { packet: '{"handoff": {"usd": NaN}}' }],
  ["registry_unreadable", "invalid", { registry: "{" }],
  ["registry_malformed", "invalid", { registry: null }],
  ["missing_handoff", "invalid", { packet: "[]" }],
  ["missing_handoff", "invalid", { packet: { handoff: [] } }],
  ["missing_field:purpose", "invalid", { edits: { purpose: "" } }],
  ["missing_field:authority.allowed_tools", "invalid", { edits: { "authority.allowed_tools": [] } }],
  ["missing_field:authority.budget", "invalid", { edits: { "authority.budget.usd": true } }],
  ["bad_schema_version", "invalid", { edits: { schema_version: 0.1 } }],
  ["bad_on_failure", "invalid", { edits: { on_failure: "ignore" } }],
  ["malformed:id", "invalid", { edits: { id: 7 } }],
  ["malformed:depends_on", "invalid", { edits: { depends_on: [""] } }],
  ["malformed:planned_actions[0].est_usd", "invalid", { edits: { "planned_actions.0.est_usd": -1 } }],
  ["bad_sha256:inputs.artifact_refs[0]", "invalid", { edits: { "inputs.artifact_refs.0.sha256": "" } }],
  ["receiver_mismatch", "invalid", { asReceiver: "reviewer" }],
  [
    "planned_actions_missing",
    "invalid",
    { edits: { planned_actions: [] }, policy: { require_planned_actions: true } },
  ],
  ["unknown_agent:to", "invalid", { edits: { to: "constructor" } }],
  ["alias_not_canonical:to", "invalid", { edits: { to: "bot" } }],
  ["signature_missing", "invalid", tampered({ signature: null })],
  ["signature_malformed", "invalid", tampered({ "signature.sig": 1 })],
  ["signature_alg_unsupported", "invalid", tampered({ "signature.alg": null })],
  ["signature_signer_mismatch", "invalid", tampered({ "signature.signer": "owner" })],
  [
    "signature_kid_required",
    "invalid",
    { ...tampered({ "signature.kid": undefined }), registry: twoKeys("planner") },
  ],
  ["signature_key_unknown", "invalid", tampered({ "signature.kid": "owner-1" })],
  ["signature_key_unknown", "invalid", { registry: undefined }],
  ["signature_invalid", "invalid", tampered({ "handoff.unknown_field": 1 })],
  ["signature_invalid", "invalid", tampered({ "signature.sig": "!" })],
  ["signature_unsupported", "invalid", { crypto: { sha256: sodiumCrypto.sha256 } }],
  ["bad_expires_at", "invalid", { edits: { "acceptance.expires_at": "2031-01-01T00:00:00" } }],
  ["handoff_expired", "stale", { edits: { "acceptance.expires_at": "2030-01-01T00:00:00Z" } }],
  ["ttl_exceeded", "invalid", { policy: { max_ttl_hours: 24 } }],
  ["sender_not_trusted", "blocked", { policy: { trusted_senders: ["owner"] } }],
  ["authority_exceeds_receiver_policy", "blocked", { policy: { budget: { usd: 0.5 } } }],
  ["tool_not_allowed", "blocked", { edits: { "planned_actions.0.tool": "shell" } }],
  [
    "tool_not_allowed_by_receiver",
    "blocked",
    { policy: { allowed_tools: [] }, first: ["authority_exceeds_receiver_policy"] },
  ],
  ["forbidden_action", "blocked", { policy: { forbidden: ["git_push"] } }],
  ["forbidden_action", "blocked", { edits: { "scope.forbidden": ["push"] } }],
  ["approval_missing", "blocked", { policy: { approval_required_for: ["git_push"] } }],
  ["approval_params_mismatch", "blocked", approval({}, { params: { branch: "main" } })],
  ["approval_expires_invalid", "blocked", approval({}, { expires_at: "soon" })],
  ["approval_expired", "blocked", approval({}, { expires_at: "2030-01-01T00:00:00Z" })],
  ["approver_not_trusted", "blocked", { ...approval({}), policy: { trusted_approvers: ["reviewer"] } }],
  ["approval_unsigned", "blocked", approval({ sig: null })],
  ["approval_kid_required", "blocked", { ...approval({ kid: undefined }), registry: twoKeys("owner") }],
  ["approval_signature_invalid", "blocked", approval({ params: undefined })],
  [
    "approval_signature_invalid",
    "blocked",
    { edits: { ...approved(approvalBy("owner")), idempotency_key: "k-2" } },
  ],
  ["approval_version_unsupported", "blocked", approval({ budget: { tokens: 1, usd: 1, minutes: 1 } })],
  ["budget_exceeded", "blocked", { edits: { "planned_actions.0.est_tokens": 1001 } }],
  ["workspace_required", "invalid", { policy: { forbidden: [] }, workspace: undefined }],
  ["workspace_required", "invalid", { verifyEvidence: true, workspace: undefined }],
  ["artifact_path_escapes_workspace", "invalid", { edits: { "inputs.artifact_refs.0.path": "~/task.md" } }],
  ["artifact_missing", "incomplete", { edits: { "inputs.artifact_refs.0.path": "task.md#L1" } }],
  ["artifact_hash_mismatch", "stale", { edits: { "inputs.artifact_refs.0.sha256": sha256("old") } }],
  ["evidence_missing", "incomplete", { edits: { "acceptance.evidence": null } }],
  ["evidence_not_verbatim", "invalid", { ...evidence({ verbatim: 1 }), verifyEvidence: false }],
  ["verbatim_evidence_unpinned", "invalid", evidence({ sha256: null })],
  ["evidence_unreferenced", "incomplete", evidence({ ref: "" })],
  ["evidence_path_escapes_workspace", "invalid", evidence({ ref: "#L1" })],
  ["evidence_ref_missing", "incomplete", evidence({ ref: "gone.md" })],
  ["evidence_hash_mismatch", "stale", evidence({})],
];

test.each(CASES)("%s is %s (case %#)", (code, state, { edits, policy, packet, first = [], ...options }) => {
  const defaults = { registry: registryWith(policy), workspace, now: NOW };
  const verdict = check(packet ?? packetWith(edits), { ...defaults, ...options });
  expect(codesOf(verdict)).toEqual([...first, code]);
  expect(verdict).toMatchObject({ decision: "REJECT", state });
  expect(verdict.reasons.at(-1).state).toBe(state);
});

test("every code of the checker has a case", () => {
  expect(new Set(CASES.map(([code]) => baseCode(code)))).toEqual(new Set(Object.keys(CHECKER_REASONS)));
});
