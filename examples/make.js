// Writes the examples again: `node examples/make.js [FOLDER]`. Ed25519 is deterministic, so the bytes repeat.
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { formatJson, publicEntry, signApproval, signerFor, signHandoff } from "waybill";

const folder = process.argv[2] ?? import.meta.dirname;
const sha256 = (text, encoding = "hex") => createHash("sha256").update(text).digest(encoding);

function write(path, content) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), typeof content === "string" ? content : `${formatJson(content)}\n`);
}

/** Anybody can work these keys out. Never put one in a real registry. */
function keyOf(agent) {
  const seed = sha256(`waybill example key for ${agent}`, "base64url");
  return { agent, kid: `${agent}-example`, alg: "Ed25519", private_key: seed };
}

const TASK = "Add a --version flag that prints the package's version and exits with 0.\n";
const REQUEST = "> Bug reports never say which version they are about. Can the tool print it?\n";
const PUSH = { remote: "origin", branch: "agent/version" };

/** `before` changes the handoff ahead of the sender's signature, and `after` behind it. */
function packet(name, { before, after } = {}) {
  const handoff = {
    schema_version: "0.1",
    id: `handoff-${name}`,
    idempotency_key: `example-${name}`,
    trace_id: "trace-version-flag",
    from: "planner",
    to: "builder",
    purpose: "Add a --version flag",
    on_failure: "request_human",
    inputs: { state_revision: "main", artifact_refs: [{ path: "task.md", sha256: sha256(TASK) }] },
    scope: { owned_paths: ["src/**"], forbidden: ["delete_branch"] },
    authority: {
      allowed_tools: ["edit_files", "git_push"],
      approval_required_for: [],
      budget: { tokens: 40000, usd: 2, minutes: 20 },
    },
    acceptance: {
      output_schema: "commit",
      required_evidence: ["verbatim_quote"],
      expires_at: "9999-01-01T00:00:00Z",
      evidence: [{ kind: "verbatim_quote", ref: "request.md", sha256: sha256(REQUEST), verbatim: true }],
    },
    planned_actions: [
      { name: "write_flag", tool: "edit_files", est_tokens: 15000, est_usd: 0.5, est_minutes: 5 },
      { name: "push_branch", tool: "git_push", params: PUSH },
    ],
  };
  const terms = { action: "push_branch", params: PUSH };
  const { idempotency_key, from, to, ...approval } = signApproval(terms, handoff, signerFor(keyOf("owner")));
  handoff.authority.approvals = [approval];
  before?.(handoff);
  const signed = signHandoff(handoff, signerFor(keyOf("planner")));
  after?.(handoff);
  write(`packets/${name}.json`, signed);
}

write("workspace/task.md", TASK);
write("workspace/request.md", REQUEST);
write("registry.json", {
  policy: { approval_required_for: ["git_push"], forbidden: ["force_push"], verify_evidence: true },
  agents: {
    owner: { kind: "human", keys: [publicEntry(keyOf("owner"))] },
    planner: { keys: [publicEntry(keyOf("planner"))] },
    builder: {
      policy: {
        allowed_tools: ["edit_files", "run_tests", "git_push"],
        trusted_senders: ["planner"],
        budget: { tokens: 100000, usd: 5, minutes: 60 },
      },
    },
  },
});

packet("valid");
packet("1-structure", { before: (h) => delete h.purpose });
packet("2-identity", { after: (h) => h.scope.owned_paths.push("**") });
packet("3-duplicates", { before: (h) => Object.assign(h, { depends_on: [h.idempotency_key] }) });
packet("4-freshness", { before: (h) => Object.assign(h.acceptance, { expires_at: "2020-01-01T00:00:00Z" }) });
packet("5-authority", { before: (h) => delete h.authority.approvals });
packet("6-artifacts", { before: (h) => Object.assign(h.inputs.artifact_refs[0], { sha256: sha256("draft") }) });
packet("7-evidence", { before: (h) => Object.assign(h.acceptance.evidence[0], { verbatim: false }) });
