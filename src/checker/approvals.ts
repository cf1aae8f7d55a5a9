import type { Approval, ApprovalSubject, Handoff, Params, PlannedAction } from "../protocol/packet.ts";
import type { Policy } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { chooseKey, type Registry } from "../protocol/registry.ts";
import { approvalText, isApprovedBy, isSignedBy } from "../protocol/signatures.ts";
import { parseTime } from "../protocol/time.ts";
import { isAbsent, isFalsy, isNumber, isObject, own } from "../protocol/values.ts";
import type { CheckContext } from "./context.ts";

/** Params that only exist once there is something to commit, so they are compared then and not with the plan. */
export const COMMIT_PINS = ["commit", "expected_old", "packet_sha256"];

export function needsApproval(action: PlannedAction, handoff: Handoff, policy: Policy): boolean {
  const isListed = (list: string[]) => list.includes(action.name) || list.includes(action.tool);
  return isListed(handoff.authority.approval_required_for) || isListed(policy.approvalRequiredFor);
}

/**
 * Empty if one of the packet's approvals covers the action; else every fault of every one that might have.
 * `examined` lets a run over many actions verify each approval once.
 */
export function approvalFaults(
  action: PlannedAction,
  handoff: Handoff,
  policy: Policy,
  context: CheckContext,
  examined = new Map<Approval, Reason[]>(),
): Reason[] {
  const approvals = handoff.authority.approvals ?? [];
  const candidates = [action.name, action.tool].flatMap((name) =>
    approvals.filter((each) => each.action === name),
  );
  if (candidates.length === 0) return [reason("approval_missing", `${action.name} needs an approval`)];
  const fitting = candidates.filter((approval) => fitsPlan(approval.params, action.params));
  if (fitting.length === 0) {
    return [reason("approval_params_mismatch", `no approval of ${action.name} is for the planned params`)];
  }
  const faults: Reason[] = [];
  for (const approval of fitting) {
    const found = examined.get(approval) ?? faultsOfApproval(approval, handoff, policy, context);
    examined.set(approval, found);
    if (found.length === 0) return [];
    faults.push(...found);
  }
  return faults;
}

export function fitsPlan(approved: Params | null | undefined, planned: Params | null | undefined): boolean {
  return Object.entries(approved ?? {}).every(
    ([name, value]) => COMMIT_PINS.includes(name) || isSameValue(value, own(planned, name) ?? null),
  );
}

/** The format's equality, under which 1, 1.0 and true are one value. */
function isSameValue(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => isSameValue(item, b[index]));
  }
  if (isObject(a) && isObject(b)) {
    const names = Object.keys(a);
    return (
      names.length === Object.keys(b).length && names.every((name) => isSameValue(a[name], own(b, name)))
    );
  }
  const [x, y] = [a, b].map((value) => (typeof value === "boolean" ? Number(value) : value));
  return isNumber(x) && isNumber(y) ? x <= y && x >= y : x === y;
}

export function faultsOfApproval(
  approval: Approval,
  subject: ApprovalSubject,
  policy: Policy,
  context: Pick<CheckContext, "crypto" | "now" | "registry">,
): Reason[] {
  if ("budget" in approval || "estimates" in approval) {
    return [reason("approval_version_unsupported", `the approval by ${approval.approver} is of version 2`)];
  }
  return [
    expiryFault(approval, context.now),
    trustFault(approval.approver, subject.to, policy, context.registry),
    signatureFault(approval, subject, policy, context),
  ].filter((fault) => fault !== undefined);
}

export function expiryFault({ approver, expires_at }: Approval, now: number): Reason | undefined {
  if (isFalsy(expires_at)) return undefined;
  const expiry = parseTime(expires_at);
  if (expiry === undefined) {
    return reason("approval_expires_invalid", `the approval by ${approver} has an unreadable expiry`);
  }
  return expiry <= now
    ? reason("approval_expired", `the approval by ${approver} expired at ${expires_at}`)
    : undefined;
}

export function trustFault(
  approver: string,
  receiver: string,
  policy: Policy,
  registry: Registry | undefined,
): Reason | undefined {
  if (approver === receiver)
    return reason("approver_not_trusted", `${approver} cannot approve work it receives`);
  const isTrusted =
    policy.trustedApprovers?.includes(approver) ?? (!registry || registry.agents.get(approver)?.isHuman);
  if (isTrusted) return undefined;
  const cause = policy.trustedApprovers
    ? "is not in trusted_approvers"
    : 'is not registered with kind "human"';
  return reason("approver_not_trusted", `${approver} ${cause}, so may not approve for ${receiver}`);
}

function signatureFault(
  approval: Approval,
  subject: ApprovalSubject,
  policy: Policy,
  { registry, crypto }: Pick<CheckContext, "crypto" | "registry">,
): Reason | undefined {
  const { approver } = approval;
  if (isAbsent(approval.sig)) {
    return policy.requireSignedApprovals
      ? reason("approval_unsigned", `the approval by ${approver} is unsigned`)
      : undefined;
  }
  const { keys = [], passkeys = [] } = registry?.agents.get(approver) ?? {};
  const key = isAbsent(approval.webauthn) ? chooseKey(keys, approval.kid) : chooseKey(passkeys, approval.kid);
  if (key === "ambiguous") return reason("approval_kid_required", `${approver} has several keys`);
  const text = approvalText(approval, subject);
  const isSigned =
    key &&
    ("rpId" in key ? isApprovedBy(key, text, approval, crypto) : isSignedBy(key, text, approval.sig, crypto));
  if (isSigned) return undefined;
  return reason(
    "approval_signature_invalid",
    `no current key of ${approver} signed this approval for this handoff`,
  );
}
