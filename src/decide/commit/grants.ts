// Standing grants: when one is sound, what it is for, and how its uses are counted.

import { type GrantView, grantText, mayStart, type SignedGrant, typeGranted } from "../../api/effects.ts";
import { trustFault } from "../../checker/approvals.ts";
import { globMatcher } from "../../protocol/glob.ts";
import type { Params } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import type { Steps } from "../../protocol/steps.ts";
import { parseTime } from "../../protocol/time.ts";
import type { Draft } from "../core/draft.ts";
import type { GivenGrant } from "../core/given-grant.ts";
import type { Grant } from "../core/records.ts";
import { addressOf, type BrokerFacts, type EffectKind } from "./facts.ts";
import { isGrantedBy } from "./routine.ts";

export function grantState(grant: Grant | undefined, now: number): Exclude<GrantView["state"], "unsound"> {
  if (!grant || grant.revoked) return "revoked";
  if (grant.expired || (parseTime(grant.signed.expires_at) ?? 0) <= now) return "expired";
  return grant.used >= grant.signed.uses ? "used_up" : "live";
}

/** Whether the grant is for this kind of effect, at the target that these pins or params name. */
export function isForTarget(
  grant: SignedGrant,
  kind: EffectKind | undefined,
  target: Params,
  steps?: Steps,
): boolean {
  if (!kind?.grantPins || !(kind.type === typeGranted(grant) || kind.isInGrant?.(grant))) return false;
  const [remote, branch] = [target[kind.grantPins.remote], target[kind.grantPins.branches]];
  return remote === grant.remote && typeof branch === "string" && globMatcher(grant.branches, steps)(branch);
}

/** Whether a grant lets its agent ask for this one-off effect with no ticket. */
export const opensOneOff = (grant: SignedGrant, kind: EffectKind | undefined, target: Params) =>
  kind?.oneOff !== undefined && (isForTarget(grant, kind, target) || kind.oneOff.mayAskUnder(grant, target));

/** The place that a grant is for, and who may approve there. Undefined if the broker has no such place. */
export function placeOf(facts: BrokerFacts, grant: SignedGrant) {
  const kind = facts.kinds.get(typeGranted(grant));
  if (!kind?.grantPins) return undefined;
  const target = { [kind.grantPins.remote]: grant.remote };
  const address = addressOf(facts, kind.type, target);
  return kind.address && address === undefined ? undefined : { address, approvers: kind.approvers?.(target) };
}

/** A grant counts only as long as its signer could approve, and its remote is where it was. */
export function grantFaults(facts: BrokerFacts, { signed, address, granting }: GivenGrant): Reason[] {
  const { registry } = facts;
  const { sig, ...terms } = signed;
  const { id, approver, receiver, remote, kid } = terms;
  const place = placeOf(facts, signed);
  if (!place && facts.kinds.get(typeGranted(signed))?.oneOff)
    return [reason("grant_ended", `grant ${id} is for ${remote}, which the broker does not have`)];
  if (!place) return [reason("remote_unknown", `the broker has no remote called ${remote}`)];
  const signer = registry.agents.get(approver);
  const key = signer?.keys.find((each) => each.kid === kid);
  const policy = registry.policyFor(receiver);
  return [
    !registry.agents.has(receiver) && reason("unknown_agent", `${receiver} is not in the registry`, "to"),
    !(granting
      ? isGrantedBy(facts, granting, signed)
      : key && isSignedBy(key, grantText(facts.broker, terms), sig, facts.crypto)) &&
      reason("approval_signature_invalid", `no current key of ${approver} signed grant ${id}`),
    !signer?.isHuman && reason("approver_not_trusted", `${approver} is not a person`),
    trustFault(approver, receiver, policy, registry),
    !terms.review &&
      place.approvers?.includes(approver) === false &&
      reason("approver_not_trusted", `${approver} does not approve for ${remote}`),
    mayStart(terms) &&
      policy.trustedSenders?.includes(approver) === false &&
      reason("sender_not_trusted", `${receiver} takes no work from ${approver}`),
    (address ?? place.address) !== place.address &&
      reason("grant_ended", `${remote} has been pointed elsewhere since grant ${id} was made`),
  ].flatMap((fault) => fault || []);
}

/** Where a grant's work competes, which is all that a run token under it sees. */
export function arenaOf({ kinds }: BrokerFacts, grant: SignedGrant): string {
  const kind = kinds.get(typeGranted(grant));
  return (
    (kind?.grantPins && kind.arena?.({ [kind.grantPins.remote]: grant.remote })) ?? `to:${grant.receiver}`
  );
}

/** Why a grant does not open its remote to work with no ticket. One that is used up still lets its agent read. */
export function ticketlessFault(
  facts: BrokerFacts,
  id: string,
  grant: Grant | undefined,
): Reason | undefined {
  if (!grant?.signed.ticketless)
    return reason("ticket_required", `grant ${id} is not for work with no ticket`);
  const state = grantState(grant, facts.now);
  if (state === "revoked" || state === "expired") return reason("grant_ended", `grant ${id} is ${state}`);
  return grantFaults(facts, grant)[0];
}

/** Why the grant that work was started under no longer carries it. Work that has begun may outlast the last use. */
export function sponsorFault(
  draft: Draft,
  id: string | undefined,
  { isNew }: { isNew: boolean },
): Reason | undefined {
  if (id === undefined) return undefined;
  const state = grantState(draft.get("grant", id), draft.now);
  return state === "live" || (state === "used_up" && !isNew)
    ? undefined
    : reason("grant_ended", `grant ${id} is ${state.replace("_", " ")}`);
}

export const signerOf = (draft: Draft, id: string | undefined) =>
  id === undefined ? undefined : draft.get("grant", id)?.signed.approver;

/** In the transaction of the intent that uses it, or of the definite refusal that gives the use back. */
export function countUse(draft: Draft, id: string | undefined, uses: 1 | -1): void {
  const grant = id === undefined ? undefined : draft.get("grant", id);
  if (grant) draft.put("grant", grant.signed.id, { ...grant, used: grant.used + uses });
}
