import { GIT_PUSH } from "../../api/effect-types.ts";
import type { GrantView, SignedGrant } from "../../api/effects.ts";
import type { Answer } from "../../api/views.ts";
import { globMatcher } from "../../protocol/glob.ts";
import type { Handoff, Params } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { type Steps, tooSlow, unlessOutOfSteps } from "../../protocol/steps.ts";
import { parseTime } from "../../protocol/time.ts";
import { isSignedBeforeRestore } from "../core/clock.ts";
import { type Caller, type Draft, requestRule } from "../core/draft.ts";
import { INDEX } from "../core/indexes.ts";
import { note, refuse } from "../core/journal.ts";
import { notPermitted } from "../core/rights.ts";
import { listed, patternsBeyond } from "./narrowing.ts";

export interface Grant {
  signed: SignedGrant;
  used: number;
  revoked?: boolean | undefined;
  /** It stays so, though the clock has stepped back to before its end. */
  expired?: boolean | undefined;
}

export function grantState(
  { signed, used, revoked, expired }: Grant,
  now: number,
): Exclude<GrantView["state"], "unsound"> {
  if (revoked) return "revoked";
  if (expired || (parseTime(signed.expires_at) ?? 0) <= now) return "expired";
  return used >= signed.uses ? "used_up" : "live";
}

export function coversTarget({ remote, branches }: SignedGrant, target: Params, steps?: Steps): boolean {
  return (
    target.remote === remote &&
    typeof target.branch === "string" &&
    globMatcher(branches, steps)(target.branch)
  );
}

/** Every way in which a handoff that an agent wrote for itself goes beyond the grant that lets it. */
export function excessOverGrant(handoff: Handoff, grant: SignedGrant, steps: Steps): Reason[] {
  const { from, to, planned_actions, scope, acceptance } = handoff;
  const isInside = ({ tool, params }: { tool: string; params?: Params | null }) =>
    tool === GIT_PUSH && coversTarget(grant, params ?? {}, steps) && params?.base === grant.base;
  const widePaths = patternsBeyond(scope.owned_paths, grant.paths, steps);
  const isAllInside = unlessOutOfSteps(() => (planned_actions ?? []).every(isInside), undefined);
  if (!widePaths || isAllInside === undefined) return [tooSlow(`comparing it with grant ${grant.id}`)];
  const excesses = [
    !(grant.start && from === grant.receiver && to === grant.receiver) &&
      `does not let ${from} start work for ${to}`,
    widePaths.length > 0 && `does not cover ${listed(widePaths)}`,
    !(planned_actions?.length && isAllInside) && `covers only pushes to ${grant.remote}:${grant.branches}`,
    !((parseTime(acceptance.expires_at) ?? Number.NaN) <= (parseTime(grant.expires_at) ?? Number.NaN)) &&
      `ends at ${grant.expires_at}`,
  ];
  return excesses.flatMap((excess) =>
    excess ? [reason("exceeds_grant", `grant ${grant.id} ${excess}`)] : [],
  );
}

/** Why the grant that work was started under no longer carries it. Work that has begun may outlast the last use. */
export function sponsorFault(
  draft: Draft,
  id: string | undefined,
  { isNew }: { isNew: boolean },
): Reason | undefined {
  if (id === undefined) return undefined;
  const grant = draft.get("grant", id);
  const state = grant ? grantState(grant, draft.now) : "revoked";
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

export const recordGrant = requestRule(
  (draft, { caller, signed, faults }: { caller: Caller; signed: SignedGrant; faults: Reason[] }): Answer => {
    const request = { kind: "grant", actor: caller.name };
    if (caller.name !== signed.approver || !caller.isHuman)
      return refuse(draft, request, notPermitted("the person who signed it", "hand in a grant"));
    if (faults.length > 0) return refuse(draft, request, ...faults);
    const existing = draft.get("grant", signed.id);
    if (existing && (existing.revoked || existing.expired || existing.signed.sig !== signed.sig))
      return refuse(draft, request, reason("grant_ended", `the id ${signed.id} has been used`));
    if (existing) {
      const ended = sponsorFault(draft, signed.id, { isNew: true });
      return ended ? refuse(draft, request, ended) : { decision: "UNCHANGED" };
    }
    // Its uses and its revocation may lie in the time that the ledger lost.
    if (isSignedBeforeRestore(signed.signed_at, draft.control, draft.now))
      return refuse(
        draft,
        request,
        reason("grant_ended", "it was signed before the ledger was restored; make a new one"),
      );
    const grant = { signed, used: 0 };
    if (grantState(grant, draft.now) === "expired")
      return refuse(draft, request, reason("grant_ended", `it expired at ${signed.expires_at}`));
    draft.put("grant", signed.id, grant);
    return {
      decision: "RECORDED",
      receipt: note(draft, undefined, { ...request, decision: "granted", details: { grant: signed } }),
    };
  },
);

export function endGrant(draft: Draft, grant: Grant, actor: string): number {
  const { id } = grant.signed;
  draft.put("grant", id, { ...grant, revoked: true });
  return note(draft, undefined, { kind: "grant", decision: "revoked", actor, details: { grant: { id } } });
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
