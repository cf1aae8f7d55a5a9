import { guardedMatcher } from "../protocol/glob.ts";
import type { Approval, Handoff, PlannedAction } from "../protocol/packet.ts";
import type { Policy, Quorum } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { faultsOfApproval, fitsPlan } from "./approvals.ts";
import type { CheckContext } from "./context.ts";

/** The distinct approvers that these quorums demand for an action that touches these paths, or 0. */
export function quorumFor(
  { name, tool, params }: PlannedAction,
  paths: readonly string[],
  quorums: readonly Quorum[],
): number {
  // The sender chooses the name, and only the operator the endpoint.
  const names = [name, tool, params?.endpoint];
  const applying = quorums.filter(
    (quorum) =>
      (quorum.actions?.some((action) => names.includes(action)) ?? true) &&
      (!quorum.paths || paths.some(guardedMatcher(quorum.paths))),
  );
  return Math.max(0, ...applying.map(({ approvers }) => approvers));
}

/** With no broker nothing knows an action's paths, so only a quorum that names it, and no paths, is counted. */
export function quorumFaults(
  action: PlannedAction,
  handoff: Handoff,
  policy: Policy,
  context: CheckContext,
  examined: Map<Approval, Reason[]>,
): Reason[] {
  const needed = quorumFor(
    action,
    [],
    policy.quorums.filter(({ actions }) => actions),
  );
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
