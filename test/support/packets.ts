import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sodiumCrypto } from "../../src/node/sodium.ts";
import { formatJson } from "../../src/protocol/canonical.ts";
import { signApproval, signHandoff } from "../../src/protocol/signatures.ts";

export const NOW = Date.parse("2030-01-01T00:00:00Z");
export const TASK = "Add a flag.\n";
export const PUSH = { remote: "origin", branch: "agent/flag" };

export const sha256 = (text) => hash("sha256", text);

/** The same key on every run. */
export function keyOf(agent, kid = `${agent}-1`) {
  return { agent, kid, alg: "Ed25519" as const, private_key: hash("sha256", `test ${kid}`, "base64url") };
}

export const signerOf = (agent, kid?) => sodiumCrypto.signer(keyOf(agent, kid));

export function entryOf(agent, kid = `${agent}-1`) {
  return { kid, alg: "Ed25519", public_key: signerOf(agent, kid).publicKey };
}

/** A planner who sends, a builder who receives, an owner who approves, and a reviewer that is no person. */
export function registryWith(policy?) {
  return {
    agents: {
      planner: { keys: [entryOf("planner")] },
      builder: { keys: [entryOf("builder")], policy },
      owner: { kind: "human", keys: [entryOf("owner")] },
      reviewer: { keys: [entryOf("reviewer")] },
      bot: { alias_of: "builder" },
    },
  };
}

/** A workspace in memory that holds task.md. */
export const workspace = { find: (path) => (path === "task.md" ? { sha256: sha256(TASK) } : "missing") };

/** A copy with each dotted path set, or removed where the value is undefined. */
export function edited(original, edits = {}) {
  const copy = structuredClone(original);
  for (const [path, value] of Object.entries(edits)) {
    const names = path.split(".");
    const last = names.pop();
    const parent = names.reduce((object, name) => object[name], copy);
    if (value === undefined) delete parent[last];
    else parent[last] = value;
  }
  return copy;
}

const HANDOFF = {
  schema_version: "0.1",
  id: "h-1",
  idempotency_key: "k-1",
  trace_id: "t-1",
  from: "planner",
  to: "builder",
  purpose: "A confidential purpose",
  on_failure: "reject",
  inputs: { state_revision: "r1", artifact_refs: [{ path: "task.md", sha256: sha256(TASK) }] },
  scope: { owned_paths: ["src/**"], forbidden: [] },
  authority: {
    allowed_tools: ["git_push"],
    approval_required_for: [],
    budget: { tokens: 1000, usd: 1, minutes: 10 },
  },
  acceptance: {
    output_schema: "commit",
    required_evidence: ["task"],
    expires_at: "9999-01-01T00:00:00Z",
    evidence: [{ kind: "task", ref: "task.md", sha256: sha256(TASK) }],
  },
  planned_actions: [{ name: "push", tool: "git_push", params: PUSH }],
};

/** A valid handoff, with `edits` as for `edited`. */
export const handoffWith = (edits?) => edited(HANDOFF, edits);

/** The same, signed by the planner. */
export const packetWith = (edits?) => signHandoff(handoffWith(edits), signerOf("planner"));

export function approvalBy(approver, terms = {}, subject = HANDOFF) {
  return signApproval({ action: "push", params: PUSH, ...terms }, subject, signerOf(approver));
}

/** The edits under which the push needs an approval, and carries these. */
export function approved(...approvals) {
  return { "authority.approval_required_for": ["push"], "authority.approvals": approvals };
}

export const codesOf = (verdict) => (verdict.reasons ?? []).map(({ code }) => code);

/** Writes packet.json, registry.json, task.md and `others`, and gives the arguments that check them from there. */
export function layOut(folder, others = {}) {
  const files = { "packet.json": packetWith(), "registry.json": registryWith(), "task.md": TASK, ...others };
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === "string" || content instanceof Uint8Array;
    writeFileSync(join(folder, name), isRaw ? content : formatJson(content));
  }
  return ["check", "packet.json", "--registry", "registry.json", "--workspace", "."];
}
