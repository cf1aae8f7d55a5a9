import { generateKeyPairSync, sign } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { check, sodiumCrypto } from "../../src/index.ts";
import { approvalText } from "../../src/protocol/signatures.ts";
import {
  approvalBy,
  approved,
  codesOf,
  edited,
  handoffWith,
  NOW,
  PUSH,
  packetWith,
  registryWith,
  sha256,
  TASK,
  workspace,
} from "../support/packets.ts";

const verdictOn = (packet, registry = registryWith(), options = {}) =>
  check(packet, { registry, workspace, now: NOW, ...options });
const codesFor = (edits, policy?) => codesOf(verdictOn(packetWith(edits), registryWith(policy)));

describe("the format's rules", () => {
  test("a valid packet is accepted as a value, as text and as bytes", () => {
    const text = JSON.stringify(packetWith());
    for (const packet of [packetWith(), text, Buffer.from(text)]) {
      expect(verdictOn(packet, JSON.stringify(registryWith()))).toEqual({
        decision: "ACCEPT",
        handoff_id: "h-1",
        trace_id: "t-1",
        signature: "verified",
        unchecked: ["ledger"],
      });
    }
  });

  test("the packet's text is judged before the registry, and its content after", () => {
    expect(codesOf(verdictOn("{", "{"))).toEqual(["packet_unreadable"]);
    expect(codesOf(verdictOn("[]", "{"))).toEqual(["registry_unreadable"]);
    expect(codesOf(verdictOn("{}", "[]"))).toEqual(["registry_malformed"]);
  });

  test("a stage of the structure check reports all its findings and ends the run", () => {
    expect(codesFor({ to: null, id: "", schema_version: "2" })).toEqual([
      "missing_field:id",
      "missing_field:to",
    ]);
    expect(codesFor({ inputs: 1, scope: [], purpose: 1, schema_version: "2" })).toEqual([
      "bad_schema_version",
      "malformed:purpose",
      "malformed:scope",
      "malformed:inputs",
    ]);
  });

  test("faults of members are numbered among the surviving elements", () => {
    expect(codesFor({ "inputs.artifact_refs": [{}, { path: "a", sha256: "f" }] })).toEqual([
      "malformed:inputs.artifact_refs[0]",
      "bad_sha256:inputs.artifact_refs[0]",
    ]);
  });

  test("checks 2 to 7 all run, in order, and the first reason gives the state", () => {
    const packet = packetWith({
      "acceptance.required_evidence": ["log"],
      "inputs.artifact_refs.0.path": "gone",
      "scope.forbidden": ["push"],
      "acceptance.expires_at": "2020-01-01T00:00Z",
      depends_on: ["k-1"],
      to: "nobody",
    });
    const verdict = verdictOn(packet);
    expect(codesOf(verdict)).toEqual([
      "unknown_agent:to",
      "dependency_cycle",
      "handoff_expired",
      "forbidden_action",
      "artifact_missing",
      "evidence_missing",
    ]);
    expect(verdict).toMatchObject({ state: "invalid", signature: "verified" });
  });

  test("defaults fill blanks on a copy, and the signature covers what was sent", () => {
    const packet = packetWith({ scope: undefined, on_failure: "", "authority.budget.usd": undefined });
    const sent = structuredClone(packet);
    const defaults = {
      owned_paths: ["a"],
      forbidden: [],
      approval_required_for: ["push"],
      budget: { usd: 1, tokens: 1 },
      on_failure: "reject",
      purpose: "x",
    };
    expect(verdictOn(packet, registryWith({ defaults }))).toMatchObject({
      decision: "ACCEPT",
      signature: "verified",
      defaults_applied: ["scope.owned_paths", "scope.forbidden", "authority.budget.usd", "on_failure"],
    });
    expect(packet).toEqual(sent);
    expect(codesFor({ scope: null }, { defaults })).toEqual(["missing_field:scope"]);
    expect(codesFor({ "authority.budget.usd": null }, { defaults })).toEqual([
      "missing_field:authority.budget",
    ]);
  });

  test("one sound approval is enough; otherwise every fault of every candidate is reported", () => {
    const expired = approvalBy("reviewer", { expires_at: "2020-01-01T00:00Z" });
    const unsigned = edited(approvalBy("owner", { action: "git_push" }), { sig: undefined });
    expect(codesFor(approved(unsigned, expired))).toEqual([
      "approval_expired",
      "approver_not_trusted",
      "approval_unsigned",
    ]);
    expect(codesFor(approved(unsigned, expired, approvalBy("owner")))).toEqual([]);
    expect(codesFor({ "authority.approvals": [expired] })).toEqual([]);
  });

  test("params are compared deeply, with absent as null and true as 1", () => {
    const plan = { "planned_actions.0.params": { flags: [1, { a: 0 }] } };
    const codesWith = (params) => codesFor({ ...plan, ...approved(approvalBy("owner", { params })) });
    expect(codesWith({ flags: [true, { a: false }], constructor: null })).toEqual([]);
    expect(codesWith({ flags: ["1", { a: 0 }] })).toEqual(["approval_params_mismatch"]);
  });

  test("keys and signatures may be padded standard base64, and pins upper case", () => {
    const standard = (text) => Buffer.from(text, "base64url").toString("base64");
    const packet = packetWith({ "inputs.artifact_refs.0.sha256": sha256(TASK).toUpperCase() });
    const registry = registryWith();
    packet.signature.sig = standard(packet.signature.sig);
    registry.agents.planner.keys[0].public_key = standard(registry.agents.planner.keys[0].public_key);
    expect(verdictOn(packet, registry).decision).toBe("ACCEPT");
  });

  test("an approval may be signed with ES256", () => {
    const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const point = publicKey.export({ format: "der", type: "spki" }).subarray(-64).toString("base64url");
    const approval = { action: "push", approver: "owner", kid: "passkey" };
    const text = Buffer.from(approvalText(approval, handoffWith()));
    const sig = sign("sha256", text, { key: privateKey, dsaEncoding: "ieee-p1363" }).toString("base64url");
    const under = (public_key) =>
      edited(registryWith(), { "agents.owner.keys": [{ kid: "passkey", alg: "ES256", public_key }] });
    const packet = packetWith(approved({ ...approval, sig }));
    expect(codesOf(verdictOn(packet, under(point)))).toEqual([]);
    expect(codesOf(verdictOn(packet, under("A".repeat(86))))).toEqual(["approval_signature_invalid"]);
  });
});

describe("limits", () => {
  const actions = (count) => Array(count).fill({ name: "push", tool: "git_push", params: PUSH });

  test("a packet may take 1 MiB of UTF-8", () => {
    expect(codesFor({ purpose: "é".repeat(500_000) })).toEqual([]);
    expect(codesFor({ purpose: "é".repeat(530_000) })).toEqual(["packet_unreadable"]);
  });

  test("a plan and its approvals are bounded", () => {
    expect(codesFor({ planned_actions: actions(1001) })).toEqual(["malformed:planned_actions"]);
    expect(codesFor(approved(...Array(101).fill(approvalBy("owner"))))).toEqual([
      "malformed:authority.approvals",
    ]);
  });

  test("an approval is verified once, however many actions it covers", () => {
    let verified = 0;
    const verifyEd25519 = (...given) => ++verified && sodiumCrypto.verifyEd25519(...given);
    const packet = packetWith({ planned_actions: actions(1000), ...approved(approvalBy("owner")) });
    expect(verdictOn(packet, registryWith(), { crypto: { ...sodiumCrypto, verifyEd25519 } }).decision).toBe(
      "ACCEPT",
    );
    expect(verified).toBe(2);
  });

  test("a time that is no time is an error, and never an ACCEPT", () => {
    expect(() => verdictOn(packetWith(), registryWith(), { now: new Date("soon") })).toThrow(
      /epoch milliseconds/,
    );
  });
});

describe("where Waybill differs on purpose", () => {
  const unsigned = { handoff: handoffWith(approved({ action: "push", approver: "owner" })) };

  test("signatures are required once the registry holds a key, unless it opts out", () => {
    expect(codesOf(verdictOn(unsigned))).toEqual(["signature_missing", "approval_unsigned"]);
    const optedOut = registryWith({ require_signatures: false, require_signed_approvals: false });
    const keyless = { agents: { planner: {}, builder: {}, owner: { kind: "human" } } };
    for (const registry of [optedOut, keyless]) expect(verdictOn(unsigned, registry).decision).toBe("ACCEPT");
  });

  test("only people approve unless the policy names others, and never the receiver", () => {
    const trusting = { trusted_approvers: ["reviewer", "builder"] };
    expect(codesFor(approved(approvalBy("reviewer")))).toEqual(["approver_not_trusted"]);
    expect(codesFor(approved(approvalBy("reviewer")), trusting)).toEqual([]);
    expect(codesFor(approved(approvalBy("builder")), trusting)).toEqual(["approver_not_trusted"]);
  });

  test("an unknown policy key or a small-order key is named", () => {
    const identity = { kid: "weak", public_key: `AQ${"A".repeat(41)}` };
    const cases = {
      exclusive_path: registryWith({ exclusive_path: true }),
      weak: edited(registryWith(), { "agents.owner.keys.1": identity }),
    };
    for (const [name, registry] of Object.entries(cases)) {
      expect(verdictOn(packetWith(), registry).reasons).toEqual([
        { state: "invalid", code: "registry_malformed", message: expect.stringContaining(name) },
      ]);
    }
  });

  test("the verdict lists what was not checked", () => {
    const verdict = check(unsigned, { now: NOW });
    expect(verdict).toMatchObject({
      decision: "ACCEPT",
      unchecked: ["registry", "signature", "workspace", "ledger"],
    });
  });

  test("commit pins are not compared with the plan", () => {
    const params = { ...PUSH, commit: "c", expected_old: "new", packet_sha256: "d" };
    expect(codesFor(approved(approvalBy("owner", { params })))).toEqual([]);
  });

  test("what crashes the reference gets a verdict", () => {
    expect(codesFor({ on_failure: ["reject"] })).toEqual(["bad_on_failure"]);
    expect(codesFor({ "acceptance.evidence.0.ref": 7 }, { verify_evidence: true })).toEqual([
      "evidence_unreferenced",
    ]);
    expect(codesFor({ "inputs.artifact_refs.0.path": "a\0b" })).toEqual(["artifact_path_escapes_workspace"]);
    expect(codesFor({ purpose: "\ud800" })).toEqual(["packet_unreadable"]);
    expect(codesOf(verdictOn(packetWith(), { agents: { builder: null } }))).toEqual(["registry_malformed"]);
  });

  test("0.1 + 0.2 fits in 0.3, and a little more does not", () => {
    const costing = (...estimates) => ({
      "authority.budget.usd": 0.3,
      planned_actions: estimates.map((est_usd) => ({ name: "push", tool: "git_push", est_usd })),
    });
    expect(codesFor(costing(0.1, 0.2))).toEqual([]);
    expect(codesFor(costing(0.1, 0.200000000001))).toEqual(["budget_exceeded"]);
  });
});

test("a file that is both input and evidence is looked for once in each check", () => {
  const find = vi.fn(workspace.find);
  const options = { registry: registryWith(), workspace: { find }, verifyEvidence: true, now: NOW };
  expect([check(packetWith(), options).decision, check(packetWith(), options).decision]).toEqual([
    "ACCEPT",
    "ACCEPT",
  ]);
  expect(find.mock.calls).toEqual([["task.md"], ["task.md"]]);
});
