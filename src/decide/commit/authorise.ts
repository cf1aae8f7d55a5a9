// Who must agree to an effect, and have they? This is the one place that says so.

import { isWithinLimits } from "../../api/grant-limits.ts";
import type { Finding, Flag } from "../../api/review.ts";
import { expiryFault, needsApproval } from "../../checker/approvals.ts";
import type { Approval } from "../../protocol/packet.ts";
import { listed, type Reason, reason } from "../../protocol/reasons.ts";
import type { Sliced } from "../../protocol/steps.ts";
import { distinct, own } from "../../protocol/values.ts";
import { packetTime } from "../core/clock.ts";
import type { Draft } from "../core/draft.ts";
import type { Operation, Proposal } from "../core/operation.ts";
import type { Grant } from "../core/records.ts";
import {
  approverFaults,
  approversFor,
  embeddedApprovals,
  OVERRIDE,
  outsiderFault,
  pinsHold,
} from "./approvals.ts";
import type { BrokerFacts, Inspection } from "./facts.ts";
import { grantFaults, grantState, isForTarget } from "./grants.ts";
import { grantsCovering, quorumFor } from "./paths.ts";
import type { Plan } from "./plan.ts";
import { reviewFault } from "./unreviewed.ts";

/** What an effect needs and what it has. It is worked out before the lock is taken, since signatures are slow to verify. */
export interface Consent {
  /** How many distinct approvers it needs. With 0, it needs no approval. */
  needed: number;
  /** Who may be one of them. */
  approvers: string[];
  /** The approvals that count for it, newest first. */
  approvals: Approval[];
  /** The grants that it lies wholly inside, and that may stand in for an approval. */
  grants: string[];
  /** Why other approvals that name it do not count. */
  faults: Reason[];
  /** Present if it seems to hold a secret. */
  secret: Reason | undefined;
  flags: Flag[];
  oneOff: Pick<Inspection, "contentSha256" | "values"> | undefined;
}

export interface GrantFacts {
  /** The receiver's grants that had a use left a moment ago. */
  grants: readonly Grant[];
  /** The paths that differ between the target's state before and after, which a grant must cover too. */
  plainPaths: readonly string[];
}

export function* consentFor(
  facts: BrokerFacts & GrantFacts,
  plan: Plan,
  inspection: Inspection,
  fingerprint: string,
): Sliced<Consent> {
  const { operation, examined, policies, planned, kind } = plan;
  const { findings = [], flags = [], paths, pins } = inspection;
  const ofTarget = kind.approvers?.(planned.params ?? {});
  const approvers = approversFor(facts.registry, operation.to, policies).filter(
    (name) => ofTarget?.includes(name) ?? true,
  );

  const quorum = yield* quorumFor(
    [planned, { ...planned, tool: kind.countsAs ?? planned.tool }],
    paths,
    policies,
  );
  const isDeniedAbove = plan.ancestors.some((each) => each.operation.wasDenied);
  const unread = unreadFault(flags);
  const needsPeople = quorum > 0 || findings.length > 0 || isDeniedAbove || unread !== undefined;
  const needsConsent =
    needsPeople ||
    operation.wasDenied ||
    !kind.mayGoUnapproved ||
    ofTarget !== undefined ||
    operation.terms?.grant !== undefined ||
    policies.some((policy) => needsApproval(planned, examined.handoff, policy));

  const asOfPacket = { ...facts, now: packetTime(operation.terms, facts.now) };
  const judged = [
    ...(operation.approvals ?? []).toReversed().map((given) => ({ ...given, asOf: facts })),
    ...embeddedApprovals(facts.crypto, examined.handoff).map((given) => ({ ...given, asOf: asOfPacket })),
  ]
    .filter(
      ({ approval, digest }) =>
        [planned.name, planned.tool].includes(approval.action) && !operation.voided?.includes(digest),
    )
    .map(({ approval, reviewed, asOf }) => ({
      approval,
      fault:
        approverFaults(asOf, operation, approval)[0] ??
        outsiderFault(approval.approver, approvers) ??
        pinFault(facts, plan, inspection, approval) ??
        (reviewed === fingerprint ? undefined : unread),
    }));

  const sound = (needsPeople ? [] : facts.grants)
    .filter((grant) => !grant.signed.review && approvers.includes(grant.signed.approver))
    // A denial ends the routine grants of its branch, so one that stands was given since.
    .filter(
      ({ signed }) =>
        signed.routine || (!operation.wasDenied && (signed.ticketless || !operation.terms?.ticketless)),
    )
    .filter((grant) => grant.signed.rewrite || !inspection.move?.isRewrite)
    // A flag that has the name of a power shows its use, and only a grant with that power covers it.
    .filter(({ signed }) =>
      Object.entries(kind.powersOf?.(signed) ?? {}).every(
        ([power, has]) => has || !flags.some(({ name }) => name === power),
      ),
    )
    .filter((grant) => isWithinLimits(grant.signed.limits, inspection.values))
    .filter((grant) => isForTarget(grant.signed, kind, pins) && grantFaults(facts, grant).length === 0)
    .map(({ signed }) => signed);
  const covering = yield* grantsCovering(sound, [...paths, ...facts.plainPaths]);

  return {
    needed: needsConsent ? Math.max(quorum, 1) : 0,
    approvers,
    approvals: judged.flatMap(({ approval, fault }) => (fault ? [] : [approval])),
    grants: covering.map(({ id }) => id),
    faults: [...judged.flatMap(({ fault }) => fault ?? []), ...(unread ? [unread] : [])],
    flags,
    oneOff: kind.oneOff && { contentSha256: inspection.contentSha256, values: inspection.values },
    secret: findings.length > 0 ? secretFault(findings) : undefined,
  };
}

/** Some flags are answered only by a person who had this very effect before them. */
function unreadFault(flags: readonly Flag[]): Reason | undefined {
  const causes = flags.filter(({ needs_person }) => needs_person).map(({ message }) => message);
  return causes.length > 0 ? reason("review_required", `it ${causes.join("; it ")}`) : undefined;
}

/** An approval must be of this effect, and must pin enough to be of no other. */
function pinFault(
  { registry }: BrokerFacts,
  { examined, policies, planned, kind: { pinning } }: Plan,
  { pins, move, findings = [] }: Inspection,
  approval: Approval,
): Reason | undefined {
  const { approver, params } = approval;
  const unpinned = (names: readonly string[]) =>
    names.filter((name) => own(params, name) === undefined).join(", ");
  if (!pinsHold(approval, { ...pins, packet_sha256: examined.packetSha256 }, planned))
    return reason("approval_params_mismatch", `${approver} approved another commit, target or content`);
  const target = unpinned(pinning.target);
  if (target) return reason("approval_params_missing", `the approval by ${approver} does not name ${target}`);

  const content = Object.keys({ ...pins, ...OVERRIDE }).filter((name) => !pinning.state.includes(name));
  if (findings.length > 0 && (!registry.agents.get(approver)?.isHuman || unpinned(content)))
    return reason(
      "approval_commit_missing",
      `the approval by ${approver} is not a person's override for this commit`,
    );

  const state =
    (move?.isRewrite && unpinned(Object.keys(pins))) ||
    (policies.some((policy) => policy.requireApprovalCommitPin) &&
      unpinned([...pinning.state, "packet_sha256"]));
  return state
    ? reason("approval_commit_missing", `the approval by ${approver} does not name ${state}`)
    : undefined;
}

function secretFault(findings: readonly Finding[]): Reason {
  const places = findings.map(
    ({ path, line, rule, commit }) => `${path} line ${line} (${rule}, in ${commit.slice(0, 12)})`,
  );
  return reason("secret_found", `this looks like a secret: ${listed(places)}`);
}

export type Authorisation =
  { approvals: Approval[]; grant?: string } | { lacks: Reason[]; awaited: string[] };

/** Under the lock: does the consent suffice at this moment? An approval may have expired, or a grant ended, meanwhile. */
export function authorise(
  draft: Draft,
  operation: Operation,
  { action, restsOn, move = restsOn }: Proposal,
  consent: Consent,
): Authorisation {
  const { needed, secret } = consent;
  if (needed === 0) return { approvals: [] };
  const unexpired = consent.approvals.filter((approval) => !expiryFault(approval, draft.now));
  const byApprover = new Map(unexpired.map((approval) => [approval.approver, approval]));
  if (byApprover.size >= needed) return { approvals: [...byApprover.values()] };

  const live = consent.grants.flatMap((id) => {
    const grant = draft.get("grant", id);
    const isLive = grant && grantState(grant, draft.now) === "live";
    return isLive ? [{ id, fault: reviewFault(draft, operation, grant, move, consent) }] : [];
  });
  const grant = live.find(({ fault }) => !fault)?.id;
  if (grant !== undefined) return { approvals: [], grant };

  const awaited = consent.approvers.filter((name) => !byApprover.has(name));
  const others = awaited.join(" or ") || "somebody";
  const lacking =
    needed > 1
      ? reason(
          "quorum_not_met",
          `${action} has ${byApprover.size} of ${needed} approvals, and waits for ${others}`,
        )
      : reason("approval_missing", `${action} needs the approval of ${others}`);
  const faults = [...consent.faults, ...live.flatMap(({ fault }) => fault ?? [])];
  const oneOfEach = distinct(faults.map(({ code }) => code)).flatMap(
    (code) => faults.find((fault) => fault.code === code) ?? [],
  );
  return { lacks: [...(secret ? [secret] : []), lacking, ...oneOfEach], awaited };
}
