// Standing grants: when one is sound, what it is for, and how its uses are counted.

import { type GrantView, grantText, mayStart, type SignedGrant, typeGranted } from "../../api/effects.ts";
import type { Answer } from "../../api/views.ts";
import { trustFault } from "../../checker/approvals.ts";
import { canonical } from "../../protocol/canonical.ts";
import { globMatcher } from "../../protocol/glob.ts";
import { branchPatternFault, pathPatternFault } from "../../protocol/glob-spelling.ts";
import type { Params } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { isSignedBy } from "../../protocol/signatures.ts";
import type { Steps } from "../../protocol/steps.ts";
import { parseTime } from "../../protocol/time.ts";
import { type Caller, type Draft, requestRule } from "../core/draft.ts";
import { INDEX } from "../core/indexes.ts";
import { note, refuse } from "../core/journal.ts";
import type { Grant } from "../core/records.ts";
import { notPermitted, restoreMark } from "../core/rights.ts";
import { addressOf, type BrokerFacts, type EffectKind } from "./facts.ts";
import { endTicketless } from "./ticketless.ts";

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
  if (kind?.type !== typeGranted(grant) || !kind.grantPins) return false;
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
export function grantFaults(
  facts: BrokerFacts,
  { signed, address }: Pick<Grant, "signed" | "address">,
): Reason[] {
  const { registry } = facts;
  const { sig, ...terms } = signed;
  const { id, approver, receiver, remote, kid } = terms;
  const place = placeOf(facts, signed);
  if (!place) return [reason("remote_unknown", `the broker has no remote called ${remote}`)];
  const signer = registry.agents.get(approver);
  const key = signer?.keys.find((each) => each.kid === kid);
  const policy = registry.policyFor(receiver);
  return [
    !registry.agents.has(receiver) && reason("unknown_agent", `${receiver} is not in the registry`, "to"),
    !(key && isSignedBy(key, grantText(facts.broker, terms), sig, facts.crypto)) &&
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

type NewGrant = { grant: Grant; faults: Reason[]; limitsSha256?: string | undefined };

/** A grant that is being handed in. Only now are its patterns' spellings tested: a stored one keeps what it matches. */
export function checkNewGrant(facts: BrokerFacts, signed: SignedGrant): NewGrant {
  const grant = { signed, used: 0, address: placeOf(facts, signed)?.address };
  const misspelt = {
    branches: branchPatternFault(signed.branches),
    paths: signed.paths.map(pathPatternFault).find(Boolean),
  };
  const spellings = Object.entries(misspelt).flatMap(([field, fault]) =>
    fault ? [reason("malformed", fault, field)] : [],
  );
  const limitsSha256 = signed.limits && facts.crypto.sha256(canonical(signed.limits));
  return { grant, faults: [...spellings, ...grantFaults(facts, grant)], limitsSha256 };
}

export const recordGrant = requestRule(
  (draft, { caller, grant, faults, limitsSha256 }: NewGrant & { caller: Caller }): Answer => {
    const { signed } = grant;
    const request = { kind: "grant", actor: caller.name };
    const ended = (cause: string) => refuse(draft, request, reason("grant_ended", cause));
    if (caller.name !== signed.approver || !caller.isHuman)
      return refuse(draft, request, notPermitted("the person who signed it", "hand in a grant"));
    if (faults.length > 0) return refuse(draft, request, ...faults);
    const existing = draft.get("grant", signed.id);
    if (existing) {
      const isSame =
        existing.signed.sig === signed.sig && existing.address === (existing.address && grant.address);
      return isSame && grantState(existing, draft.now) === "live"
        ? { decision: "UNCHANGED" }
        : ended(`the id ${signed.id} has been used`);
    }
    // Its uses and its revocation may lie in the time that the ledger lost.
    if (draft.control.wentBack && signed.restored_at !== restoreMark(draft.control))
      return ended("it does not show that it was signed after the ledger was restored; make a new one");
    if (grantState(grant, draft.now) === "expired") return ended(`it expired at ${signed.expires_at}`);
    draft.put("grant", signed.id, grant);
    const details = { grant: { ...signed, limits: undefined, limits_sha256: limitsSha256 } };
    return {
      decision: "RECORDED",
      receipt: note(draft, undefined, { ...request, decision: "granted", details }),
    };
  },
);

function endGrant(draft: Draft, grant: Grant, actor: string): number {
  const { id } = grant.signed;
  draft.put("grant", id, { ...grant, revoked: true });
  const receipt = note(draft, undefined, {
    kind: "grant",
    decision: "revoked",
    actor,
    details: { grant: { id } },
  });
  for (const key of draft.find(INDEX.begunUnder(id))) endTicketless(draft, key, `grant ${id} was revoked`);
  return receipt;
}

/** Any person may: it only takes authority away. */
export const revokeGrant = requestRule((draft, { caller, id }: { caller: Caller; id: string }): Answer => {
  const request = { kind: "grant", actor: caller.name };
  const grant = draft.get("grant", id);
  if (!caller.isHuman && !caller.isOperator)
    return refuse(draft, request, notPermitted("a person", "revoke a grant"));
  if (!grant) return refuse(draft, request, reason("grant_unknown", `there is no grant ${id}`));
  return grant.revoked
    ? { decision: "UNCHANGED" }
    : { decision: "RECORDED", receipt: endGrant(draft, grant, caller.name) };
});

/** Ends one receiver's grants, or everybody's. */
export function endGrants(draft: Draft, actor: string, receiver?: string): void {
  const ranges = receiver === undefined ? [INDEX.grants] : INDEX.grantsOf(receiver);
  for (const id of ranges.flatMap((range) => draft.find(range))) {
    const grant = draft.get("grant", id);
    if (grant && !grant.revoked) endGrant(draft, grant, actor);
  }
}
