import type { Handoff } from "../protocol/packet.ts";
import type { Policy } from "../protocol/policy.ts";
import { type Reason, type ReasonCode, reason } from "../protocol/reasons.ts";
import type { Workspace } from "./context.ts";

export type PinCodes = Record<"escapes" | "missing" | "changed", ReasonCode>;

const CODES: PinCodes = {
  escapes: "artifact_path_escapes_workspace",
  missing: "artifact_missing",
  changed: "artifact_hash_mismatch",
};

/** For the length of one check, so that a file which is named many times is found and read once. */
export function remembering(workspace: Workspace): Workspace {
  const found = new Map<string, ReturnType<Workspace["find"]>>();
  return {
    find(path) {
      const file = found.get(path) ?? workspace.find(path);
      found.set(path, file);
      return file;
    },
  };
}

/** Check 6. */
export function checkArtifacts(handoff: Handoff, policy: Policy, workspace: Workspace | undefined): Reason[] {
  if (!workspace) {
    return policy.declared
      ? [reason("workspace_required", "a policy applies, so the inputs must be checked")]
      : [];
  }
  return handoff.inputs.artifact_refs.flatMap(({ path, sha256 }) =>
    pinFaults(workspace, path, sha256, CODES),
  );
}

export function pinFaults(
  workspace: Workspace,
  path: string,
  pin: string | null | undefined,
  codes: PinCodes,
): Reason[] {
  const file = isPlainlyOutside(path) ? "escapes" : workspace.find(path);
  if (file === "escapes") return [reason(codes.escapes, `"${path}" is outside the workspace`)];
  if (file !== "missing" && !pin) return [];
  const digest = file === "missing" ? undefined : file.sha256;
  if (!digest) return [reason(codes.missing, `${path} is not a readable file in the workspace`)];
  return digest === pin?.toLowerCase() ? [] : [reason(codes.changed, `${path} changed after it was pinned`)];
}

/** Outside every workspace, whatever its links. No file's name holds a NUL. */
export function isPlainlyOutside(path: string): boolean {
  return path === "" || /^[/~]/.test(path) || path.includes("\0");
}
