// Giving and ending grants. Whether one covers an effect is judged at each commit, in commit/grants.ts.
import { mayStart, type SignedGrant } from "../../api/effects.ts";
import { FLAG_RULES, ROUTINE_DAYS, ROUTINE_USES } from "../../api/routine.ts";
import type { Answer } from "../../api/views.ts";
import { canonical } from "../../protocol/canonical.ts";
import { globMatcher } from "../../protocol/glob.ts";
import { branchPatternFault, pathPatternFault } from "../../protocol/glob-spelling.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { chooseKey } from "../../protocol/registry.ts";
import { DAY, HOUR } from "../../protocol/time.ts";
import { isAbsent } from "../../protocol/values.ts";
import type { BrokerFacts } from "../commit/facts.ts";
import { arenaOf, grantFaults, grantState, placeOf } from "../commit/grants.ts";
import { grantWithin } from "../commit/routine.ts";
import { endTicketless } from "../commit/ticketless.ts";
import { type Caller, type Draft, requestRule } from "../core/draft.ts";
import type { GivenGrant, GrantingApproval } from "../core/given-grant.ts";
import { INDEX } from "../core/indexes.ts";
import { note, refuse } from "../core/journal.ts";
import type { Operation } from "../core/operation.ts";
import type { Grant } from "../core/records.ts";
import { notPermitted, restoreMark } from "../core/rights.ts";

function given(facts: BrokerFacts, signed: SignedGrant): GivenGrant {
  const arena = signed.routine ? arenaOf(facts, signed) : undefined;
  return { signed, address: placeOf(facts, signed)?.address, arena };
}

/** A passkey shows its owner nothing of what it signs, so it gives no more than the page says that it does. */
function passkeyFault({ registry, now }: BrokerFacts, { approval }: GrantingApproval, signed: SignedGrant) {
  if (isAbsent(approval.webauthn)) return undefined;
  const passkey = chooseKey(registry.agents.get(approval.approver)?.passkeys ?? [], approval.kid);
  if (typeof passkey !== "object" || !passkey.may.includes("routine_grant")) {
    const remedy = "to sign a grant, enrol it again with waybill console --enrol";
    return reason("not_permitted", `this passkey was enrolled for approvals only; ${remedy}`);
  }
  // The hour is for a phone whose clock is ahead.
  const isWider =
    (signed.uses ?? Infinity) > ROUTINE_USES ||
    Date.parse(signed.expires_at) > now + ROUTINE_DAYS * DAY + HOUR;
  const most = `a passkey grants at most ${ROUTINE_USES} pushes, for ${ROUTINE_DAYS} days`;
  return isWider
    ? reason("not_permitted", `${most}; for more, use waybill approve --and-routine`)
    : undefined;
}

/** The routine grant that an approval signs too. If there is none to be had, the approval is refused with it. */
export function checkGrantWithin(facts: BrokerFacts, granting: GrantingApproval) {
  const signed = grantWithin(facts, granting);
  const wanted = `a routine grant needs one branch, its uses, its expiry, and version ${FLAG_RULES} of the rules for flags`;
  if (!signed) return { faults: [reason("malformed", wanted, "params")] };
  const tooWide = passkeyFault(facts, granting, signed);
  if (tooWide) return { faults: [tooWide] };
  const grant = { ...given(facts, signed), granting };
  const isOver = grantState({ ...grant, used: 0 }, facts.now) === "expired";
  const over = isOver ? [reason("grant_ended", `it expired at ${signed.expires_at}`)] : [];
  return { grant, faults: [...over, ...grantFaults(facts, grant)] };
}

type NewGrant = { grant: Grant; faults: Reason[]; limitsSha256?: string | undefined };

/** A grant that is being handed in. Only now are its patterns' spellings tested: a stored one keeps what it matches. */
export function checkNewGrant(facts: BrokerFacts, signed: SignedGrant): NewGrant {
  const grant = { ...given(facts, signed), used: 0 };
  const misspelt = {
    routine:
      (signed.routine ?? FLAG_RULES) !== FLAG_RULES && `the rules for flags are version ${FLAG_RULES} here`,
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

/** A denial ends the routine grants for its branch. One that lets its agent start work keeps only that. */
export function endRoutineGrants(draft: Draft, { to, terms }: Operation, actor: string): void {
  for (const id of INDEX.grantsOf(to).flatMap((range) => draft.find(range))) {
    const grant = draft.get("grant", id);
    if (!grant?.arena || grant.revoked || grant.routineEnded || !terms?.arenas.includes(grant.arena))
      continue;
    // A branch's name can be too long to be listed, and a one-off effect has no branch.
    if (!(terms.branches?.some(globMatcher(grant.signed.branches)) ?? !terms.ticketless?.isOneOff)) continue;
    if (mayStart(grant.signed)) {
      draft.put("grant", id, { ...grant, routineEnded: true });
      note(draft, undefined, { kind: "grant", decision: "routine_ended", actor, details: { grant: { id } } });
    } else endGrant(draft, grant, actor);
  }
}

/** Ends one receiver's grants, or everybody's. */
export function endGrants(draft: Draft, actor: string, receiver?: string): void {
  const ranges = receiver === undefined ? [INDEX.grants] : INDEX.grantsOf(receiver);
  for (const id of ranges.flatMap((range) => draft.find(range))) {
    const grant = draft.get("grant", id);
    if (grant && !grant.revoked) endGrant(draft, grant, actor);
  }
}
