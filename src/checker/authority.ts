import type { Amount, Approval, Handoff, PlannedAction } from "../protocol/packet.ts";
import { least, type Policy } from "../protocol/policy.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { approvalFaults, needsApproval } from "./approvals.ts";
import type { CheckContext } from "./context.ts";
import { BUDGET_DIMENSIONS } from "./defaults.ts";
import { quorumFaults } from "./quorum.ts";

/** Check 5. `deferred` names the mediated actions whose approval is still to come. */
export function checkAuthority(
  handoff: Handoff,
  policy: Policy,
  context: CheckContext,
): { reasons: Reason[]; deferred: string[] } {
  const reasons = ceilingFaults(handoff, policy, context.sponsor);
  const deferred: string[] = [];
  const examined = new Map<Approval, Reason[]>();
  for (const action of handoff.planned_actions ?? []) {
    reasons.push(...actionFaults(action, handoff, policy));
    const faults = needsApproval(action, handoff, policy)
      ? approvalFaults(action, handoff, policy, context, examined)
      : [];
    if (faults.length === 0 && policy.quorums.length > 0)
      faults.push(...quorumFaults(action, handoff, policy, context, examined));
    if (faults.length > 0 && context.isMediated?.(action)) deferred.push(action.name);
    else reasons.push(...faults);
  }
  return { reasons: [...reasons, ...budgetFaults(handoff, policy)], deferred };
}

function ceilingFaults(
  { from, to, authority }: Handoff,
  { trustedSenders, allowedTools }: Policy,
  sender = from,
): Reason[] {
  const faults: Reason[] = [];
  if (trustedSenders && !trustedSenders.includes(sender)) {
    faults.push(reason("sender_not_trusted", `${to} takes no work from ${sender}`));
  }
  const excess = allowedTools ? authority.allowed_tools.filter((tool) => !allowedTools.includes(tool)) : [];
  if (excess.length > 0) {
    faults.push(reason("authority_exceeds_receiver_policy", `${to} may not be given ${excess.join(", ")}`));
  }
  return faults;
}

function actionFaults({ name, tool }: PlannedAction, handoff: Handoff, policy: Policy): Reason[] {
  const faults: Reason[] = [];
  if (!handoff.authority.allowed_tools.includes(tool)) {
    faults.push(reason("tool_not_allowed", `${name} uses ${tool}, which the handoff does not grant`));
  } else if (policy.allowedTools && !policy.allowedTools.includes(tool)) {
    faults.push(
      reason("tool_not_allowed_by_receiver", `${name} uses ${tool}, which ${handoff.to} may not use`),
    );
  }
  if (
    [handoff.scope.forbidden, policy.forbidden].some((list) => list.includes(name) || list.includes(tool))
  ) {
    faults.push(reason("forbidden_action", `${name} is forbidden`));
  }
  return faults;
}

function budgetFaults(handoff: Handoff, policy: Policy): Reason[] {
  const faults: Reason[] = [];
  for (const dimension of BUDGET_DIMENSIONS) {
    const asked = handoff.authority.budget[dimension];
    const ceiling = policy.budget[dimension] ?? asked;
    if (asked > ceiling) {
      const message = `a budget of ${asked} ${dimension} is over the receiver's ${ceiling}`;
      faults.push(reason("authority_exceeds_receiver_policy", message));
    }
    const limit = least([asked, ceiling]) ?? asked;
    const estimates = (handoff.planned_actions ?? []).map((action) =>
      Number(action[`est_${dimension}`] ?? 0),
    );
    if (exceeds(estimates, limit)) {
      faults.push(reason("budget_exceeded", `the estimates add up to more than ${limit} ${dimension}`));
    }
  }
  return faults;
}

/** Adding decimal fractions in binary rounds, and 0.1 + 0.2 must fit in 0.3. */
function exceeds(estimates: number[], limit: Amount): boolean {
  const total = estimates.reduce((sum, estimate) => sum + estimate, 0);
  const roundings = estimates.length > 1 ? estimates.filter((each) => !Number.isInteger(each)).length : 0;
  return total * (1 - roundings * Number.EPSILON) > limit;
}
