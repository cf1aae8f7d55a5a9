// When does an approval count, and when does it stop counting?
import { isRoutineParam } from "../../api/routine.ts";
import type { Pins } from "../../api/views.ts";
import { COMMIT_PINS, faultsOfApproval, fitsPlan, trustFault } from "../../checker/approvals.ts";
import type { Crypto } from "../../protocol/crypto.ts";
import type { Approval, ApprovalSubject, Handoff, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Registry } from "../../protocol/registry.ts";
import { approvalText } from "../../protocol/signatures.ts";
import { distinct, own } from "../../protocol/values.ts";
import { type GivenApproval, type Operation, principalOf } from "../core/operation.ts";
import { restoreFault } from "../core/rights.ts";
import type { BrokerFacts } from "./facts.ts";

/** The action that an approval names when it confirms a reported outcome rather than allows an effect. */
export const OUTCOME = "waybill:outcome";

/** An approval that carries this, and pins the whole effect, lets it land in spite of what the scanner found. */
export const OVERRIDE = { override: "secrets" } as const;

export const subjectOf = ({ key, from, to }: Operation): ApprovalSubject => ({
  idempotency_key: key,
  from,
  to,
});

export function withDigest(crypto: Crypto, approval: Approval, subject: ApprovalSubject): GivenApproval {
  return { approval, digest: crypto.sha256(approvalText(approval, subject)) };
}

/** The approvals that lie in the packet itself. */
export function embeddedApprovals(crypto: Crypto, handoff: Handoff): GivenApproval[] {
  return (handoff.authority?.approvals ?? []).map((approval) => withDigest(crypto, approval, handoff));
}

/** Who may approve for a receiver: those whom every one of these policies trusts. */
export function approversFor(registry: Registry, receiver: string, policies: readonly Policy[]): string[] {
  return [...registry.agents.keys()].filter((name) =>
    policies.every((policy) => !trustFault(name, receiver, policy, registry)),
  );
}

/** What is wrong with an approval's signature, its approver or its age, whatever it is for. */
export function approverFaults(facts: BrokerFacts, operation: Operation, approval: Approval): Reason[] {
  const usual = facts.registry.policyFor(operation.to);
  // Whoever stands behind the work may judge its outcome, though they may not approve its effects.
  const isOwnOutcome = approval.action === OUTCOME && approval.approver === principalOf(operation);
  const policy = isOwnOutcome ? { ...usual, trustedApprovers: [approval.approver] } : usual;
  const outdated = restoreFault(
    facts.restoredAt,
    own(approval.params, "restored_at"),
    "the approval",
    "params",
  );
  return [
    ...faultsOfApproval(approval, subjectOf(operation), policy, facts),
    ...(outdated ? [outdated] : []),
  ];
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

/** Whatever an approval names must be so: its pins of the effect, and the rest of the plan. */
export function pinsHold({ params }: Approval, pins: Pins, planned?: PlannedAction): boolean {
  const actual: Pins = { ...pins, ...OVERRIDE };
  const { restored_at: _testedWithItsApprover, ...named } = params ?? {};
  const ofEffect = Object.entries(named).filter(([name]) => !isRoutineParam(name));
  return ofEffect.every(([name, value]) =>
    Object.hasOwn(actual, name) || COMMIT_PINS.includes(name)
      ? value === own(actual, name)
      : !planned || fitsPlan({ [name]: value }, planned.params),
  );
}

/** Whether it is an approval of exactly this effect, and so of no other. */
export const pinsWholly = ({ params }: Approval, pins: Pins) =>
  Object.entries(pins).every(([name, value]) => own(params, name) === value);

/** `digests` adds approvals that lie in the packet itself. */
export function withApprovalsVoided(operation: Operation, digests: readonly string[] = []): Operation {
  const given = (operation.approvals ?? []).map(({ digest }) => digest);
  const voided = distinct([...(operation.voided ?? []), ...given, ...digests]);
  return { ...operation, approvals: undefined, voided, revision: operation.revision + 1 };
}

/** An approval of exactly one effect ends with it, so that nothing which was refused lands later on that approval. */
export function withoutApprovalsOf(operation: Operation, pins: Pins): Operation {
  const lapsed = operation.approvals?.filter(({ approval }) => pinsWholly(approval, pins)) ?? [];
  if (lapsed.length === 0) return operation;
  const others = operation.approvals?.filter((given) => !lapsed.includes(given));
  return {
    ...withApprovalsVoided({ ...operation, approvals: lapsed }),
    approvals: others?.length ? others : undefined,
  };
}

export function receiptedApproval(approval: Approval) {
  const { action, approver, expires_at, params, kid, sig } = approval;
  return {
    action,
    approver,
    expires_at,
    params,
    kid,
    sig,
    webauthn: "webauthn" in approval ? approval.webauthn : undefined,
  };
}
