import { GIT_PUSH } from "../../api/effect-types.ts";
import type { StoredFile } from "../../api/views.ts";
import { faultsOfApproval, needsApproval, trustFault } from "../../checker/approvals.ts";
import { type Examination, type Examined, examine, reasonsIn } from "../../checker/examine.ts";
import { checkFreshness } from "../../checker/freshness.ts";
import { readPacket, type UncheckedPacket } from "../../checker/read.ts";
import type { Connector, Inspected } from "../../connectors/connector.ts";
import { type Endorsement, type Grounds, outsiderFault } from "../../decide/commit/authorise.ts";
import { excessOverParent, sameOrNarrowerThan } from "../../decide/commit/narrowing.ts";
import { packetTime } from "../../decide/core/clock.ts";
import { type GivenApproval, type Operation, packetBlob, type Terms } from "../../decide/core/operation.ts";
import { CONTROL } from "../../decide/core/records.ts";
import { restoreMark } from "../../decide/core/rights.ts";
import type { Crypto } from "../../protocol/crypto.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Approval, ApprovalSubject, Handoff, Params, PlannedAction } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { approvalText } from "../../protocol/signatures.ts";
import { isObject, isText } from "../../protocol/values.ts";
import type { Broker } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { coveringGrants, sponsorOf } from "../work/grants.ts";
import { paced, quorumForPaths } from "./path-checks.ts";

const MAX_GENERATIONS = 8;

export function isMediated(broker: Broker): (action: PlannedAction) => boolean {
  return ({ tool }) => broker.connectors.has(tool);
}

/** A digest of where the operator's settings point a target now. */
export function addressOf(broker: Broker, type: string, target: Params): string | undefined {
  const address = broker.connectors.get(type)?.address?.(target);
  return address === undefined ? undefined : broker.crypto.sha256(address).slice(0, 32);
}

/** The checks of a packet, under today's registry and time. Its attachments are its workspace. */
export function examineAtBroker(
  broker: Broker,
  membership: Membership,
  packet: UncheckedPacket,
  files: readonly StoredFile[],
  crypto: Crypto = broker.crypto,
  now = broker.ledger.now(),
): Examination {
  const examination = examine(packet, {
    crypto,
    now,
    registry: membership.registry,
    workspace: { find: (wanted) => files.find(({ path }) => path === wanted) ?? "missing" },
    isMediated: isMediated(broker),
  });
  // What an agent starts under a grant is sent on the authority of the grant's signer, whom `lineageOf` checks.
  const { findings, handoff } = examination;
  if (handoff && grantOf(handoff) !== undefined)
    findings.authority = findings.authority?.filter(({ code }) => code !== "sender_not_trusted");
  return examination;
}

const grantOf = ({ waybill }: Handoff) =>
  isObject(waybill) && isText(waybill.grant) ? waybill.grant : undefined;

export async function packetBytes(broker: Broker, { packetSha256 }: Terms): Promise<Uint8Array> {
  const bytes = await broker.ledger.blob(packetBlob(packetSha256));
  if (!bytes) throw new WaybillError("ledger_corrupt", `the ledger has lost packet ${packetSha256}`);
  return bytes;
}

async function loadPacket(broker: Broker, terms: Terms): Promise<UncheckedPacket> {
  const read = readPacket(await packetBytes(broker, terms));
  if ("packet" in read) return read.packet;
  throw new WaybillError(
    "ledger_corrupt",
    `stored packet ${terms.packetSha256} is damaged: ${read.fault.message}`,
  );
}

/** As it was signed, without defaults. It passed the checks when it was stored. */
export async function loadHandoff(broker: Broker, terms: Terms): Promise<Handoff> {
  return (await loadPacket(broker, terms)).handoff as unknown as Handoff;
}

/** Loads a stored packet, to be checked again with whatever verifies its signatures. */
export async function recheckerOf(broker: Broker, membership: Membership, terms: Terms) {
  const packet = await loadPacket(broker, terms);
  return (crypto: Crypto): Examination => {
    const now = broker.ledger.now();
    const examination = examineAtBroker(
      broker,
      membership,
      packet,
      terms.files,
      crypto,
      packetTime(terms, now),
    );
    // How long it may still last is measured from the present.
    if (terms.timeReached && examination.handoff && !examination.findings.freshness?.length)
      examination.findings.freshness = checkFreshness(examination.handoff, examination.policy, now);
    if (examination.handoff && examination.packetSha256 !== terms.packetSha256) {
      throw new WaybillError(
        "ledger_corrupt",
        `stored packet ${terms.packetSha256} does not have that digest`,
      );
    }
    return examination;
  };
}

export async function recheck(broker: Broker, membership: Membership, terms: Terms): Promise<Examination> {
  return (await recheckerOf(broker, membership, terms))(broker.crypto);
}

export interface Lineage {
  /** The receiver's, and that of each agent who passed the work on. */
  policies: Policy[];
  faults: Reason[];
  sponsor?: string | undefined;
  ancestors: { key: string; packetSha256: string; handoff: Handoff }[];
}

/** Work that was passed on has only what each handoff above it has, as those stand now. */
export async function lineageOf(
  broker: Broker,
  membership: Membership,
  examined: Examined,
  parentKey: string | undefined,
): Promise<Lineage> {
  const lineage: Lineage = { policies: [examined.policy], faults: [], ancestors: [] };
  const grant = grantOf(examined.handoff);
  if (grant !== undefined) {
    if (parentKey !== undefined)
      return {
        ...lineage,
        faults: [reason("malformed", "a handoff has a grant or a parent, not both", "waybill")],
      };
    return { ...lineage, ...(await sponsorOf(broker, membership, examined.handoff, grant)) };
  }
  let child = examined.handoff;
  for (let key = parentKey; key !== undefined; ) {
    const terms = (await broker.ledger.get("operation", key))?.terms;
    if (!terms)
      return {
        ...lineage,
        faults: [reason("operation_unknown", `there is no packet under the parent, ${key}`)],
      };
    if (lineage.policies.length > MAX_GENERATIONS) {
      return {
        ...lineage,
        faults: [reason("limit_exceeded", `work is passed on at most ${MAX_GENERATIONS} times`)],
      };
    }
    const parent = await recheck(broker, membership, terms);
    const own = reasonsIn(parent.findings).map((fault) => ({
      ...fault,
      message: `its parent ${key}: ${fault.message}`,
    }));
    if (!parent.handoff || own.length > 0) return { ...lineage, faults: own };
    lineage.ancestors.push({ key, packetSha256: terms.packetSha256, handoff: parent.handoff });
    lineage.policies.push(parent.policy);
    lineage.faults.push(
      ...(await paced((steps) => excessOverParent(child, parent.handoff, isMediated(broker), steps))),
    );
    child = parent.handoff;
    key = terms.parent;
  }
  return lineage;
}

export function subjectOf({ key, from, to }: Operation): ApprovalSubject {
  return { idempotency_key: key, from, to };
}

export function given(broker: Broker, approval: Approval, subject: ApprovalSubject): GivenApproval {
  return { approval, digest: broker.crypto.sha256(approvalText(approval, subject)) };
}

export function embeddedApprovals(broker: Broker, handoff: Handoff): GivenApproval[] {
  return (handoff.authority?.approvals ?? []).map((approval) => given(broker, approval, handoff));
}

export function endorse(
  broker: Broker,
  { registry }: Membership,
  operation: Operation,
  approval: GivenApproval,
  now = broker.ledger.now(),
): Endorsement {
  const context = { crypto: broker.crypto, now, registry };
  return {
    ...approval,
    byHuman: registry.agents.get(approval.approval.approver)?.isHuman === true,
    faults: faultsOfApproval(
      approval.approval,
      subjectOf(operation),
      registry.policyFor(operation.to),
      context,
    ),
  };
}

/** Empty unless every action that the approval could be for has a target whose approvers are others. */
export async function outsiderFaults(
  broker: Broker,
  { terms }: Operation,
  { action, approver }: Approval,
): Promise<Reason[]> {
  const plan = terms && (await loadHandoff(broker, terms)).planned_actions;
  const faults = (plan ?? [])
    .filter(({ name, tool }) => action === name || action === tool)
    .map(({ tool, params }) =>
      outsiderFault(approver, broker.connectors.get(tool)?.approvers?.(params ?? {})),
    );
  return faults[0] && faults.every(Boolean) ? [faults[0]] : [];
}

/** Who may approve for a receiver: those whom every one of these policies trusts. */
export function approversFor(
  { registry }: Membership,
  receiver: string,
  policies: readonly Policy[],
): string[] {
  return [...registry.agents.keys()].filter((name) =>
    policies.every((policy) => !trustFault(name, receiver, policy, registry)),
  );
}

export interface Plan {
  operation: Operation;
  examined: Examined;
  policies: Policy[];
  ancestors: Lineage["ancestors"];
  planned: PlannedAction;
  connector: Connector;
}

export async function groundsFor(
  broker: Broker,
  membership: Membership,
  plan: Plan,
  inspected: Inspected,
): Promise<Grounds> {
  const { operation, examined, policies, ancestors, planned, connector } = plan;
  const forTarget = connector.approvers?.(planned.params ?? {});
  const embedded = embeddedApprovals(broker, examined.handoff);
  const approvals = [...(operation.approvals ?? []).toReversed(), ...embedded];
  const timeFor = (approval: GivenApproval) =>
    embedded.includes(approval) ? packetTime(operation.terms, broker.ledger.now()) : undefined;
  return {
    planned,
    packetSha256: examined.packetSha256,
    ancestors: ancestors.map(({ key, packetSha256, handoff }) => ({
      key,
      packetSha256,
      actions: (handoff.planned_actions ?? [])
        .filter((above) => sameOrNarrowerThan([above])(planned))
        .map(({ name }) => name),
    })),
    restoredAt: restoreMark(await broker.ledger.get("control", CONTROL)),
    embedded: embedded.map(({ digest }) => digest),
    // Only a push can go without: not one that an agent started, nor where the operator has named its approvers.
    needsApproval:
      planned.tool !== GIT_PUSH ||
      operation.terms?.grant !== undefined ||
      forTarget !== undefined ||
      policies.some((policy) => needsApproval(planned, examined.handoff, policy)),
    quorum: await quorumForPaths(planned, inspected.paths, policies),
    follows: connector.follows,
    findings: inspected.findings ?? [],
    grants: await coveringGrants(broker, membership, plan, inspected),
    requireStatePins: policies.some((policy) => policy.requireApprovalCommitPin),
    pinning: connector.pinning,
    approvers: approversFor(membership, operation.to, policies).filter(
      (name) => forTarget?.includes(name) ?? true,
    ),
    endorsements: approvals
      .filter(
        ({ approval, digest }) =>
          [planned.name, planned.tool].includes(approval.action) && !operation.voided?.includes(digest),
      )
      .map((approval) => endorse(broker, membership, operation, approval, timeFor(approval))),
  };
}
