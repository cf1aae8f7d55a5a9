import type { Pins } from "../api/views.ts";
import { COMMIT_PINS, expiryFault, fitsPlan } from "../checker/approvals.ts";
import type { Approval, PlannedAction } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { own } from "../protocol/values.ts";
import type { GivenApproval } from "./operation.ts";

/** An approval, with what was wrong with its signature or its approver under the registry of the day. */
export interface Endorsement extends GivenApproval {
  faults: Reason[];
}

/** Which of an effect's pins an approval must carry. */
export interface Pinning {
  /** What it acts on. Always required. */
  target: readonly string[];
  /** The state that the target must be in. Required unless policy waives it. */
  state: readonly string[];
}

/** Everything about an action's authorisation that is worked out before the lock is taken. */
export interface Grounds {
  planned: PlannedAction;
  packetSha256: string;
  /** The handoffs that it was passed on from, each with the packet that it was found to lie within. */
  ancestors: [key: string, packetSha256: string][];
  needsApproval: boolean;
  requireStatePins: boolean;
  pinning: Pinning;
  /** Who may approve it. */
  approvers: string[];
  endorsements: Endorsement[];
}

export type Authorisation = { approvals: Approval[] } | { lacks: Reason[] };

/** The one place that says whether an effect may happen. */
export function authorise(pins: Pins, grounds: Grounds, now: number): Authorisation {
  if (!grounds.needsApproval) return { approvals: [] };
  const { name, tool } = grounds.planned;
  const lacks = [
    reason(
      "approval_missing",
      `${name} needs the approval of ${grounds.approvers.join(" or ") || "somebody"}`,
    ),
  ];
  for (const endorsement of grounds.endorsements) {
    const { approval } = endorsement;
    if (approval.action !== name && approval.action !== tool) continue;
    const fault = endorsementFault(endorsement, pins, grounds, now);
    if (!fault) return { approvals: [approval] };
    if (!lacks.some(({ code }) => code === fault.code)) lacks.push(fault);
  }
  return { lacks };
}

function endorsementFault(
  { approval, faults }: Endorsement,
  pins: Pins,
  grounds: Grounds,
  now: number,
): Reason | undefined {
  const { approver, params } = approval;
  const fault = faults[0] ?? expiryFault(approval, now);
  if (fault) return fault;
  if (!grounds.approvers.includes(approver)) {
    return reason("approver_not_trusted", `${approver} may not approve for this target`);
  }
  const actual: Pins = { ...pins, packet_sha256: grounds.packetSha256 };
  if (!pinsHold(approval, actual, grounds.planned)) {
    return reason("approval_params_mismatch", `${approver} approved something else`);
  }
  const unpinned = (names: readonly string[]) =>
    names.filter((name) => own(params, name) === undefined).join(", ");
  const target = unpinned(grounds.pinning.target);
  if (target) return reason("approval_params_missing", `the approval by ${approver} does not pin ${target}`);
  const state = grounds.requireStatePins && unpinned([...grounds.pinning.state, "packet_sha256"]);
  return state
    ? reason("approval_commit_missing", `the approval by ${approver} does not pin ${state}`)
    : undefined;
}

/** Whatever an approval names must be so: its pins of the effect, and the rest of the plan. */
export function pinsHold({ params }: Approval, actual: Pins, planned?: PlannedAction): boolean {
  return Object.entries(params ?? {}).every(([name, value]) =>
    Object.hasOwn(actual, name) || COMMIT_PINS.includes(name)
      ? value === own(actual, name)
      : !planned || fitsPlan({ [name]: value }, planned.params),
  );
}
