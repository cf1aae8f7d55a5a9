import { GIT_PUSH } from "../../api/effect-types.ts";
import { grantText, type SignedGrant } from "../../api/effects.ts";
import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { trustFault } from "../../checker/approvals.ts";
import type { Inspected } from "../../connectors/connector.ts";
import {
  coversTarget,
  excessOverGrant,
  type Grant,
  grantState,
  recordGrant,
  revokeGrant as revokeRule,
} from "../../decide/commit/grants.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import type { TermRange } from "../../ledger/terms.ts";
import { branchPatternFault, pathPatternFault } from "../../protocol/glob-spelling.ts";
import type { Handoff } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import type { Plan } from "../commit/facts.ts";
import { grantsCovering, paced } from "../commit/path-checks.ts";
import type { Broker, Request } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { entriesIn } from "../queries/paging.ts";

/** What is wrong with a grant under today's registry: it counts only as long as its signer could approve. */
function grantFaults(broker: Broker, { registry }: Membership, { sig, ...terms }: SignedGrant): Reason[] {
  const { approver, receiver, kid } = terms;
  const signer = registry.agents.get(approver);
  const key = signer?.keys.find((each) => each.kid === kid);
  const policy = registry.policyFor(receiver);
  const isGenuine = key && isSignedBy(key, grantText(broker.home.settings.broker, terms), sig, broker.crypto);
  return [
    !registry.agents.has(receiver) && reason("unknown_agent", `${receiver} is not in the registry`, "to"),
    !isGenuine &&
      reason("approval_signature_invalid", `no current key of ${approver} signed grant ${terms.id}`),
    !signer?.isHuman && reason("approver_not_trusted", `${approver} is not a person`),
    trustFault(approver, receiver, policy, registry),
    !terms.review &&
      broker.remotes(terms.remote)?.approvers?.includes(approver) === false &&
      reason("approver_not_trusted", `${approver} does not approve pushes to ${terms.remote}`),
    terms.start &&
      policy.trustedSenders?.includes(approver) === false &&
      reason("sender_not_trusted", `${receiver} takes no work from ${approver}`),
  ].flatMap((fault) => fault || []);
}

async function grantsIn({ ledger }: Broker, range: TermRange): Promise<Grant[]> {
  const ids: string[] = [];
  for await (const { key } of entriesIn(ledger, [range], 100)) ids.push(key);
  return (await ledger.getMany("grant", ids)).filter((grant) => grant !== undefined);
}

/** The sound grants that a push lies wholly inside. Whether one has a use left is for the intent's transaction. */
export async function coveringGrants(
  broker: Broker,
  membership: Membership,
  { operation, planned }: Plan,
  inspected: Inspected,
): Promise<SignedGrant[]> {
  if (planned.tool !== GIT_PUSH) return [];
  const now = broker.ledger.now();
  const forTarget = (await grantsIn(broker, INDEX.usableGrantsOf(operation.to, now)))
    .filter((grant) => grantState(grant, now) === "live")
    .map(({ signed }) => signed)
    .filter((grant) => !grant.review && coversTarget(grant, inspected.pins))
    .filter((grant) => grantFaults(broker, membership, grant).length === 0);
  const fitting = await grantsCovering(forTarget, inspected.paths);
  const plainPaths = fitting.length > 0 ? ((await inspected.plainPaths?.()) ?? []) : [];
  return grantsCovering(fitting, plainPaths);
}

/** Holds a handoff that an agent wrote for itself against its grant, and gives the person who stands behind it. */
export async function sponsorOf(
  broker: Broker,
  membership: Membership,
  handoff: Handoff,
  id: string,
): Promise<{ sponsor?: string; faults: Reason[] }> {
  const signed = (await broker.ledger.get("grant", id))?.signed;
  if (!signed) return { faults: [reason("grant_unknown", `there is no grant ${id}`)] };
  return {
    sponsor: signed.approver,
    faults: [
      ...grantFaults(broker, membership, signed),
      ...(await paced((steps) => excessOverGrant(handoff, signed, steps))),
    ],
  };
}

/** Only a grant that is being handed in is held to this. A stored one keeps what it matches. */
function spellingFaults({ branches, paths }: SignedGrant): Reason[] {
  const faults = { branches: branchPatternFault(branches), paths: paths.map(pathPatternFault).find(Boolean) };
  return Object.entries(faults).flatMap(([field, fault]) =>
    fault ? [reason("malformed", fault, field)] : [],
  );
}

export function grant(
  { broker, caller, membership }: Request,
  { grant: signed }: InputOf<"grant">,
): Promise<Answer> {
  const isUnknown = !broker.remotes(signed.remote);
  const faults = isUnknown
    ? [reason("remote_unknown", `the broker has no remote called ${signed.remote}`)]
    : [...spellingFaults(signed), ...grantFaults(broker, membership, signed)];
  return broker.ledger.submit(recordGrant, { caller, signed, faults });
}

export async function grants({ broker, caller, membership }: Request): Promise<OutputOf<"grants">> {
  const visible = (await grantsIn(broker, INDEX.grants)).filter(
    ({ signed }) => caller.isHuman || caller.isOperator || signed.receiver === caller.name,
  );
  return {
    grants: visible.map((each) => {
      const { sig: _sig, ...terms } = each.signed;
      const state = grantState(each, broker.ledger.now());
      return {
        ...terms,
        used: each.used,
        state:
          state === "live" && grantFaults(broker, membership, each.signed).length > 0 ? "unsound" : state,
      };
    }),
  };
}

export function revokeGrant({ broker, caller }: Request, { id }: InputOf<"revokeGrant">): Promise<Answer> {
  return broker.ledger.submit(revokeRule, { caller, id });
}
