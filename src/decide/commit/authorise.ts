import type { SignedGrant } from "../../api/effects.ts";
import type { Finding } from "../../api/review.ts";
import type { Pins } from "../../api/views.ts";
import { COMMIT_PINS, expiryFault, fitsPlan } from "../../checker/approvals.ts";
import type { Approval, PlannedAction } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { own } from "../../protocol/values.ts";
import type { GivenApproval } from "../core/operation.ts";
import type { Ancestor } from "./family.ts";
import { listed } from "./narrowing.ts";

/** An approval that carries this, and pins the commit, lets it land in spite of what the scanner found. */
export const OVERRIDE = { override: "secrets" } as const;

/** An approval, with what was wrong with its signature or its approver under the registry of the day. */
export interface Endorsement extends GivenApproval {
  faults: Reason[];
  byHuman: boolean;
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
  ancestors: Ancestor[];
  /** Present once the ledger has been restored. An approval counts only if it names it. */
  restoredAt: string | undefined;
  /** The digests of the approvals inside the packet. */
  embedded: string[];
  needsApproval: boolean;
  /** The distinct approvers that policy demands for it, or 0 if no quorum applies. */
  quorum: number;
  requireStatePins: boolean;
  pinning: Pinning;
  /** The type of an effect that must have been executed first. */
  follows: string | undefined;
  /** Who may approve it. */
  approvers: string[];
  endorsements: Endorsement[];
  /** The sound grants that it lies wholly inside. */
  grants: SignedGrant[];
  findings: Finding[];
}

export type Authorisation =
  { approvals: Approval[]; grant?: string } | { lacks: Reason[]; approvedBy: string[] };

/**
 * The one place that says whether an effect may happen: by an approval, a quorum of them or a grant.
 * `isUsable` says whether a grant is live, with a use left, at this moment.
 */
export function authorise(
  pins: Pins,
  grounds: Grounds,
  now: number,
  isUsable: (grant: string) => boolean,
): Authorisation {
  const { planned, quorum, findings, approvers } = grounds;
  const needsPeople = quorum > 0 || findings.length > 0;
  if (!grounds.needsApproval && !needsPeople) return { approvals: [] };

  const sound = new Map<string, Approval>();
  const faults = new Map<string, Reason>();
  for (const endorsement of grounds.endorsements) {
    const { approval } = endorsement;
    if (approval.action !== planned.name && approval.action !== planned.tool) continue;
    const fault = endorsementFault(endorsement, pins, grounds, now);
    if (fault) faults.set(fault.code, faults.get(fault.code) ?? fault);
    else sound.set(approval.approver, approval);
  }
  if (sound.size >= Math.max(quorum, 1)) return { approvals: [...sound.values()] };

  const grant = needsPeople
    ? undefined
    : grounds.grants.find(({ id, approver }) => approvers.includes(approver) && isUsable(id));
  if (grant) return { approvals: [], grant: grant.id };

  const others = approvers.filter((name) => !sound.has(name)).join(" or ") || "somebody";
  const lacking =
    quorum > 1
      ? reason(
          "quorum_not_met",
          `${planned.name} has ${sound.size} of ${quorum} approvals, and waits for ${others}`,
        )
      : reason("approval_missing", `${planned.name} needs the approval of ${others}`);
  return {
    lacks: [...(findings.length > 0 ? [secretFault(findings)] : []), lacking, ...faults.values()],
    approvedBy: [...sound.keys()],
  };
}

/** `approvers` is undefined where the operator has named none for the target. */
export function outsiderFault(
  approver: string,
  approvers: readonly string[] | undefined,
): Reason | undefined {
  if (!approvers || approvers.includes(approver)) return undefined;
  const others = approvers.length > 0 ? `${approvers.join(" or ")} must approve` : "nobody may approve";
  return reason(
    "approver_not_trusted",
    `an approval by ${approver} does not count for this target: ${others}`,
  );
}

function secretFault(findings: readonly Finding[]): Reason {
  const places = findings.map(
    ({ path, line, rule, commit }) => `${path} line ${line} (${rule}, in ${commit.slice(0, 12)})`,
  );
  return reason("secret_found", `this looks like a secret: ${listed(places)}`);
}

function endorsementFault(
  { approval, faults, byHuman }: Endorsement,
  pins: Pins,
  grounds: Grounds,
  now: number,
): Reason | undefined {
  const { approver, params } = approval;
  const fault = faults[0] ?? expiryFault(approval, now);
  if (fault) return fault;
  if (grounds.restoredAt !== undefined && own(params, "restored_at") !== grounds.restoredAt)
    return reason("signed_before_restore", `${approver} approved it before the ledger was restored`);
  const outsider = outsiderFault(approver, grounds.approvers);
  if (outsider) return outsider;
  if (!pinsHold(approval, { ...pins, packet_sha256: grounds.packetSha256 }, grounds.planned)) {
    return reason("approval_params_mismatch", `${approver} approved something else`);
  }
  const unpinned = (names: readonly string[]) =>
    names.filter((name) => own(params, name) === undefined).join(", ");
  const target = unpinned(grounds.pinning.target);
  if (target) return reason("approval_params_missing", `the approval by ${approver} does not pin ${target}`);
  if (grounds.findings.length > 0 && (!byHuman || unpinned(["commit", "override"]))) {
    return reason(
      "approval_commit_missing",
      `the approval by ${approver} is not a person's override for this commit`,
    );
  }
  const state = grounds.requireStatePins && unpinned([...grounds.pinning.state, "packet_sha256"]);
  return state
    ? reason("approval_commit_missing", `the approval by ${approver} does not pin ${state}`)
    : undefined;
}

/** Whatever an approval names must be so: its pins of the effect, and the rest of the plan. */
export function pinsHold({ params }: Approval, pins: Pins, planned?: PlannedAction): boolean {
  const actual: Pins = { ...pins, ...OVERRIDE };
  const { restored_at: _checkedApart, ...named } = params ?? {};
  return Object.entries(named).every(([name, value]) =>
    Object.hasOwn(actual, name) || COMMIT_PINS.includes(name)
      ? value === own(actual, name)
      : !planned || fitsPlan({ [name]: value }, planned.params),
  );
}
