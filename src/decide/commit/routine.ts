// A grant that comes with an approval. It begins only when the approved effect lands, so a refusal leaves none behind.
import type { SignedGrant } from "../../api/effects.ts";
import { routineBoundsOf } from "../../api/routine.ts";
import { faultsOfApproval } from "../../checker/approvals.ts";
import { canonical } from "../../protocol/canonical.ts";
import { isWild } from "../../protocol/glob.ts";
import { approvalText } from "../../protocol/signatures.ts";
import { isText } from "../../protocol/values.ts";
import type { Draft } from "../core/draft.ts";
import type { GrantingApproval } from "../core/given-grant.ts";
import { note } from "../core/journal.ts";
import { isCancelled, type Operation } from "../core/operation.ts";
import { restoreMark, revokedFault } from "../core/rights.ts";
import type { BrokerFacts } from "./facts.ts";

/** Every term is read from what was signed. Undefined if that names no one target that a grant could be for. */
export function grantWithin(
  { kinds, crypto }: BrokerFacts,
  { approval, subject, type }: GrantingApproval,
): SignedGrant | undefined {
  const { approver, params, kid, sig } = approval;
  const [pins, bounds] = [kinds.get(type)?.grantPins, routineBoundsOf(approval)];
  const [remote, branches] = pins ? [params?.[pins.remote], params?.[pins.branches]] : [];
  if (!bounds || !isText(remote) || !isText(branches) || isWild(branches) || !isText(sig)) return undefined;
  const id = `g-${crypto.sha256(approvalText(approval, subject)).slice(0, 12)}`;
  const target = { receiver: subject.to, type, remote, branches, paths: ["**"] };
  const restored_at = isText(params?.restored_at) ? params.restored_at : undefined;
  return {
    id,
    approver,
    kid: isText(kid) ? kid : "",
    ...target,
    ...bounds,
    restored_at,
    start: false,
    review: false,
    sig,
  };
}

/** The grant has an expiry of its own, so the approval's is not looked at. */
export function isGrantedBy(facts: BrokerFacts, granting: GrantingApproval, signed: SignedGrant): boolean {
  const { approval, subject } = granting;
  const policy = facts.registry.policyFor(subject.to);
  const faults = faultsOfApproval(approval, subject, policy, { ...facts, now: 0 });
  return faults.length === 0 && canonical(grantWithin(facts, granting) ?? null) === canonical(signed);
}

/** `operation` is as it was just before the landing. A denial has voided its approvals by then. */
export function beginRoutineGrants(
  draft: Draft,
  operation: Operation,
  fingerprint: string | undefined,
): void {
  for (const { grant, reviewed } of operation.approvals ?? []) {
    if (!grant || reviewed !== fingerprint || draft.get("grant", grant.signed.id)) continue;
    const isOutdated = grant.signed.restored_at !== restoreMark(draft.control);
    if (isOutdated || isCancelled(operation) || revokedFault(draft, operation)) continue;
    draft.put("grant", grant.signed.id, { ...grant, used: 0 });
    const details = { grant: grant.signed, with_approval_of: operation.key };
    note(draft, undefined, { kind: "grant", decision: "granted", actor: grant.signed.approver, details });
  }
}
