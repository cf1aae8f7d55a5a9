// The packet of every row: about 1.4 KB, with its signature, a signed approval and one pinned 1 KiB file.
import { closeSync, constants, fsyncSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GIT_PUSH } from "../../src/api/effect-types.ts";
import { withMember } from "../../src/api/registry-edits.ts";
import { STARTING_POLICY } from "../../src/broker/home/starting-policy.ts";
import type { PrivateKey } from "../../src/node/crypto.ts";
import { publicEntry } from "../../src/node/key-file.ts";
import { sodiumCrypto } from "../../src/node/sodium.ts";
import type { Signer } from "../../src/protocol/crypto.ts";
import { signApproval, signHandoff } from "../../src/protocol/signatures.ts";
import { DAY, formatTime } from "../../src/protocol/time.ts";
import type { Bench } from "./bench.ts";
import { times } from "./measure.ts";
import type { Seeded } from "./seeded.ts";

const IN_PLACE = constants.O_WRONLY | constants.O_CREAT;

interface Parcel {
  key: string;
  packet: string;
  file: { path: string; content: Buffer };
}

/** Work from the owner to the builder. No two have the same key, paths, file or signatures. */
export function newParcel(seeded: Seeded, owner: Signer, path = "task.md"): Parcel {
  const key = `op-${seeded.hex(16)}`;
  const file = { path, content: Buffer.from(seeded.text(1024)) };
  const sha256 = sodiumCrypto.sha256(file.content);
  const subject = { idempotency_key: key, from: "owner", to: "builder" };
  const params = { remote: "origin", branch: `agent/${key}` };
  const expires_at = formatTime(Date.now() + DAY);
  const { action, approver, kid, sig } = signApproval({ action: "push", params, expires_at }, subject, owner);
  const handoff = {
    schema_version: "0.1",
    id: `h-${seeded.hex(16)}`,
    ...subject,
    trace_id: seeded.hex(32),
    purpose: `Change ${seeded.hex(40)}`,
    on_failure: "reject",
    inputs: { state_revision: "1", artifact_refs: [{ path: file.path, sha256 }] },
    scope: { owned_paths: [`src/${key}/**`], forbidden: [] },
    authority: {
      allowed_tools: [GIT_PUSH],
      approval_required_for: [GIT_PUSH],
      approvals: [{ action, approver, expires_at, params, kid, sig }],
      budget: { tokens: 100_000, usd: 5, minutes: 60 },
    },
    planned_actions: [{ name: action, tool: GIT_PUSH, params }],
    acceptance: {
      output_schema: "waybill.change",
      required_evidence: ["task"],
      evidence: [{ kind: "task", ref: file.path, sha256 }],
      expires_at,
    },
  };
  return { key, packet: JSON.stringify(signHandoff(handoff, owner)), file };
}

/** What the library and `waybill check` need with no broker. The policy is a new broker's. */
export function standalone(bench: Bench) {
  const [ownerKey, builderKey] = [bench.seeded.key("owner"), bench.seeded.key("builder")];
  const member = (key: PrivateKey) => ({ name: key.agent, key: publicEntry(key), maySend: false });
  const empty = { policy: STARTING_POLICY, agents: {} };
  const withOwner = withMember(empty, { ...member(ownerKey), role: "operator" });
  const registry = JSON.stringify(withMember(withOwner, { ...member(builderKey), role: "agent" }));
  const owner = sodiumCrypto.signer(ownerKey);
  const workspace = bench.folder("workspace");

  /** New packets. Their files overwrite the last lot's in place, as deleting many files is slow on some disks. */
  function packets(count: number): Buffer[] {
    const parcels = times(count, (index) => newParcel(bench.seeded, owner, `task-${index}.md`));
    for (const { file } of parcels) {
      const descriptor = openSync(join(workspace, file.path), IN_PLACE);
      writeFileSync(descriptor, file.content);
      closeSync(descriptor);
    }
    // Otherwise the first timed flush would pay for these files too.
    const folder = openSync(workspace, "r");
    fsyncSync(folder);
    closeSync(folder);
    return parcels.map(({ packet }) => Buffer.from(packet));
  }
  return { registry, workspace, packets };
}
