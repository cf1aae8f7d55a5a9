// Routine grants, as the oracle takes them.
import { THING } from "./answers.ts";
import { isSameEffect, matches } from "./authority.ts";

/** Its terms are taken from what the person signed, and only its id from the chain. */
export function grantedWithApproval(oracle, { grant: signed, with_approval_of: key }) {
  const work = oracle.works.get(key);
  const given = oracle.approvals.get(signed.sig);
  const { approver, kid, action, params, webauthn } = given.approval;
  const stands = given.key === key && !work.isCancelled && !work.voided.includes(signed.sig);
  const hasLanded = isSameEffect(work.executed.get(action), params);
  oracle.require(stands && hasLanded, "authority", `${signed.id} began with no landing of its approval`);
  oracle.require(given.era === oracle.era, "authority", `${signed.id} was signed before a restore`);
  oracle.answers.happened(THING.approval(key, given.approval));
  oracle.grants.set(signed.id, {
    ...{ id: signed.id, signed, approver, kid, webauthn, isForged: given.isForged, era: oracle.era },
    receiver: work.packet.handoff.to,
    branches: params.branch,
    paths: ["**"],
    uses: Number(params.routine_uses),
    expires_at: params.routine_expires_at,
    ...{ routine: 1, isOfApproval: true, isGiven: true, used: 0 },
  });
}

export function noteDenial({ grants }, { packet: { handoff } }) {
  const branch = handoff.planned_actions[0].params?.branch;
  for (const grant of grants.values())
    if (branch && grant.isGiven && grant.receiver === handoff.to && matches([grant.branches], branch))
      grant.wasDenied = true;
}
