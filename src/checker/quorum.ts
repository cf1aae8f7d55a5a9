import type { Approval, Handoff, PlannedAction } from "../protocol/packet.ts";
import type { Policy, Quorum } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { faultsOfApproval, fitsPlan } from "./approvals.ts";
import type { CheckContext } from "./context.ts";

/** The quorums that apply to an action, if it touches their paths. */
export function quorumsOf({ name, tool, params }: PlannedAction, { quorums }: Policy): Quorum[] {
  // The sender chooses the name, and only the operator the endpoint.
  const names = [name, tool, params?.endpoint];
  return quorums.filter(({ actions }) => actions?.some((action) => names.includes(action)) ?? true);
}

/** With no broker nothing knows an action's paths, so only a quorum that names it, and no paths, is counted. */
export function quorumFaults(
  action: PlannedAction,
  handoff: Handoff,
  policy: Policy,
  context: CheckContext,
  examined: Map<Approval, Reason[]>,
): Reason[] {
  const counted = quorumsOf(action, policy).filter(({ actions, paths }) => actions && !paths);
  const needed = Math.max(0, ...counted.map(({ approvers }) => approvers));
  if (needed === 0) return [];
  const sound = (handoff.authority.approvals ?? []).filter((approval) => {
    if (![action.name, action.tool].includes(approval.action) || !fitsPlan(approval.params, action.params))
      return false;
    examined.set(approval, examined.get(approval) ?? faultsOfApproval(approval, handoff, policy, context));
    return examined.get(approval)?.length === 0;
  });
  const { size } = new Set(sound.map(({ approver }) => approver));
  return size >= needed
    ? []
    : [reason("quorum_not_met", `${action.name} has ${size} of ${needed} approvals`)];
}
