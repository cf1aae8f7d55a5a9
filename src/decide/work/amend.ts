import { pushPowersOf } from "../../api/push-powers.ts";
import { canonical } from "../../protocol/canonical.ts";
import type { Handoff } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { withApprovalsVoided } from "../commit/approvals.ts";
import { triesAt } from "../commit/family.ts";
import { withRepeats } from "../commit/ticketless.ts";
import { redelivery, tellDependants, unmerged } from "../core/attempts.ts";
import { type Draft, requestRule, StaleCheck } from "../core/draft.ts";
import { about, type EventDraft, journal, unchangedAnswer } from "../core/journal.ts";
import {
  isCancelled,
  isClosed,
  isExecuted,
  isVerified,
  type Operation,
  unjudged,
} from "../core/operation.ts";
import { cancelledFault, unresolvedFault } from "../core/rights.ts";
import { retried, unstaged, withFollowUp } from "../core/stages.ts";
import { type Consignment, conditionsOf, consignmentFaults, keepFiles } from "./deliver.ts";
import { exclusivePathFaults } from "./exclusive-paths.ts";

export interface AmendRequest extends Consignment {
  /** The packet that the new one says it replaces. */
  amends: string;
  /** The packet in force when the new one was checked. */
  present: { handoff: Handoff; packetSha256: string };
  exclusivePaths: boolean;
}

/** New terms under the same key. The claim and its finished effects stay, and the old approvals lapse. */
export const amend = requestRule((draft, signed: AmendRequest) => {
  const amendment = withRequests(draft, signed);
  const { caller, handoff, terms } = amendment;
  const key = handoff.idempotency_key;
  return about(draft, { kind: "amend", key, caller }, (operation, deny) => {
    if (operation.terms?.packetSha256 === terms.packetSha256) return unchangedAnswer(operation);
    if (operation.terms?.packetSha256 !== amendment.present.packetSha256) throw new StaleCheck();
    const fault = continuityFault(draft, operation, amendment);
    if (fault) return deny(fault);
    const claim = draft.claim(key);
    // A late landing completes even a claim that was released, which gives its holder nothing back.
    const isHeld = claim?.claim_token_sha256 !== undefined && claim.released_at === undefined;
    const faults = consignmentFaults(draft, amendment);
    if (isHeld && amendment.exclusivePaths) faults.push(...exclusivePathFaults(draft, handoff, terms));
    if (faults.length > 0) return deny(...faults);

    keepFiles(draft, amendment);
    let amended: Operation = {
      ...unjudged(withApprovalsVoided(operation)),
      terms,
      addresses: amendment.addresses,
      startsAfter: isHeld ? undefined : unmerged(draft, terms.dependsOn),
    };
    for (const { action } of operation.stages ?? []) {
      if (targetOf(handoff, action) !== targetOf(amendment.present.handoff, action))
        amended = unstaged(draft, amended, action);
    }
    const addsFollower = terms.effects.some(
      ({ action, automatic }) => automatic && !operation.terms?.effects.some((old) => old.action === action),
    );
    if (isHeld && addsFollower) amended = withFollowUp(draft, amended);
    const events: EventDraft[] = [];
    if (isVerified(operation) || isClosed(operation) || !isHeld) events.push(redelivery(amended, "amended"));
    if (isHeld) {
      events.push(
        isVerified(operation)
          ? { event: "accepted", actor: operation.to }
          : { event: "progress", reason: "amended" },
      );
      const { packetSha256: packet_sha256, ownedPaths: owned_paths, arenas, dependsOn: depends_on } = terms;
      draft.put("claim", key, {
        ...claim,
        state: "RESERVED",
        completed_at: undefined,
        packet_sha256,
        owned_paths,
        arenas,
        depends_on,
      });
    } else if (claim) draft.put("claim", key, { ...claim, state: "RELEASED", completed_at: undefined });
    const answer = journal(draft, retried(amended, draft.now), {
      kind: "amend",
      decision: "amended",
      actor: caller.name,
      events,
      conditions: { ...conditionsOf(draft, terms), evidence_unreachable: false },
      notice: { kind: "amended", by: handoff.from },
      details: { amends: amendment.amends },
    });
    tellDependants(draft, key);
    return answer;
  });
});

/** What was added on request stays, as long as the new packet allows its kind. */
function withRequests(draft: Draft, amendment: AmendRequest): AmendRequest {
  const { handoff, terms, present } = amendment;
  const operation = draft.get("operation", handoff.idempotency_key);
  const isChecked = (action: string) => present.handoff.planned_actions?.some(({ name }) => name === action);
  const requested = operation?.terms?.effects.filter(({ params }) => params) ?? [];
  if (!requested.every(({ action }) => isChecked(action))) throw new StaleCheck();
  const kept = requested.filter(
    ({ action, type }) =>
      terms.onRequest?.includes(type) && !terms.effects.some((each) => each.action === action),
  );
  const whole = { ...terms, effects: [...terms.effects, ...kept] };
  return { ...amendment, terms: whole, handoff: withRepeats(handoff, whole) };
}

/** What an action acts on. New pins of inputs and new powers change none of that, and a stage is judged by them again. */
function targetOf({ planned_actions }: Handoff, action: string): string {
  const planned = planned_actions?.find(({ name }) => name === action);
  return canonical([planned?.tool ?? null, { ...planned?.params, inputs: undefined, ...pushPowersOf({}) }]);
}

function continuityFault(draft: Draft, operation: Operation, amendment: AmendRequest): Reason | undefined {
  const { handoff, present, terms } = amendment;
  const invalid = (message: string) => reason("amendment_invalid", message);
  if (isCancelled(operation)) return cancelledFault(operation);
  if (amendment.amends !== present.packetSha256)
    return invalid("it amends a packet that is no longer in force");
  const moved = (["id", "trace_id", "from", "to"] as const).find(
    (field) => handoff[field] !== present.handoff[field],
  );
  if (moved) return invalid(`an amendment cannot change ${moved}`);
  if (terms.parent !== operation.terms?.parent || terms.grant !== operation.terms?.grant)
    return invalid("an amendment cannot change the parent or the grant");

  const planOf = ({ planned_actions }: Handoff, action: string) =>
    canonical(planned_actions?.find(({ name }) => name === action) ?? null);
  const isStarted = (action: string) =>
    isExecuted(operation, action) ||
    operation.doubts?.some((doubt) => doubt.action === action) ||
    triesAt(draft, operation, action).length > 0;
  const rewritten = operation.terms?.effects.find(
    ({ action }) => isStarted(action) && planOf(handoff, action) !== planOf(present.handoff, action),
  );
  if (rewritten) return invalid(`${rewritten.action} has been carried out, so its plan must stay as it is`);
  const dropped = operation.terms?.effects.find(
    ({ action, type }) =>
      handoff.planned_actions?.some(({ name, tool }) => name === action && tool === type) &&
      !terms.effects.some((effect) => effect.action === action),
  );
  if (dropped)
    return reason("effect_type_unknown", `the broker has no connector for ${dropped.type} any more`);
  if (operation.followed?.end === "merged")
    return reason("operation_ended", `${operation.key} has been merged; send what is left as new work`);
  if (isVerified(operation) && terms.effects.every(({ action }) => isExecuted(operation, action))) {
    return reason(
      "operation_ended",
      `${operation.key} is verified; only an amendment that adds a push, a tag or a pull request reopens it`,
    );
  }
  return unresolvedFault(operation);
}
