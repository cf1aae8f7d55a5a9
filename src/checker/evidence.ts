import type { Evidence, Handoff } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { isFalsy } from "../protocol/values.ts";
import { type PinCodes, pinFaults } from "./artifacts.ts";
import type { Workspace } from "./context.ts";

const CODES: PinCodes = {
  escapes: "evidence_path_escapes_workspace",
  missing: "evidence_ref_missing",
  changed: "evidence_hash_mismatch",
};

const isQuotation = ({ kind }: Evidence) => ["code_text", "verbatim_quote", "legal_text"].includes(kind);

/** Check 7. The files themselves are only opened under `verifyFiles`. */
export function checkEvidence(
  { acceptance }: Handoff,
  verifyFiles: boolean,
  workspace: Workspace | undefined,
): Reason[] {
  const items = acceptance.evidence ?? [];
  const kinds = new Set(items.map(({ kind }) => kind));
  const faults = [
    ...acceptance.required_evidence
      .filter((kind) => !kinds.has(kind))
      .map((kind) => reason("evidence_missing", `there is no evidence of kind ${kind}`)),
    ...items
      .filter((item) => isQuotation(item) && item.verbatim !== true)
      .map(({ kind }) => reason("evidence_not_verbatim", `evidence of kind ${kind} must be verbatim`)),
  ];
  if (!verifyFiles || items.length === 0) return faults;
  if (!workspace) faults.push(reason("workspace_required", "the evidence must be checked against its files"));
  return faults.concat(items.flatMap((item) => fileFaults(item, workspace)));
}

function fileFaults(item: Evidence, workspace: Workspace | undefined): Reason[] {
  const { kind, ref, sha256 } = item;
  const faults: Reason[] = [];
  if (isQuotation(item) && !sha256) {
    faults.push(reason("verbatim_evidence_unpinned", `evidence of kind ${kind} pins no sha256`));
  }
  if (isFalsy(ref) || typeof ref !== "string") {
    faults.push(reason("evidence_unreferenced", `evidence of kind ${kind} names no file in ref`));
  } else if (workspace) {
    faults.push(...pinFaults(workspace, evidencePath(ref), sha256, CODES));
  }
  return faults;
}

/** A reference may point at a place within its file, but the pin covers all of it. */
export function evidencePath(ref: string): string {
  return ref.split("#", 1)[0] ?? "";
}
