// The part of the story that is about effects: what each receipt of one means, and what must be so for it.

import { THING } from "./answers.ts";
import { authorityFor, isSameEffect, lineageOf, pinsOf, scopeFault, slotOf } from "./authority.ts";
import { isPaused } from "./pauses.ts";
import { DELETION } from "./target.ts";
import { isTicketless, noteLanding, planNextPush } from "./ticketless.ts";

/** Ends one action's stage, or all. */
export function unstage(oracle, work, action) {
  for (const [each, stage] of work.stages) {
    if (action !== undefined && each !== action) continue;
    work.formerStages.push({ ...stage, until: oracle.chain.length });
    work.stages.delete(each);
  }
}

/** The holder proposes in person, or the broker takes up what a holder staged and nobody has withdrawn. */
function requireHolder(oracle, work, { actor, effect, observed }) {
  const holder = oracle.holderOf(work.key);
  const isProposed = effect.endpoint
    ? oracle.refunds.has(`${work.key} ${observed.amount} ${holder}`)
    : oracle.proposals[observed.proposal] === holder;
  const isTheirs =
    actor === work.packet.handoff.to ? isProposed : isSameEffect(work.stages.get(effect.action), effect);
  const cause = work.isHolderRevoked ? "a holder who was revoked" : "a holder who was fenced out";
  oracle.require(holder && isTheirs, "only the holder", `${work.key} went ahead for ${cause}`);
}

/** The planned actions that an effect uses up: its own, and the next that is left in each handoff above it. */
function slotsFor(oracle, work, action) {
  const above = lineageOf(oracle, work).slice(1);
  const slots = above.map(({ key, packet, executed }) => {
    const left = packet.handoff.planned_actions.find(({ name }) => !executed.has(name));
    oracle.require(left, "at most once", `${work.key} was begun after ${key} had all that it plans`);
    return slotOf(key, left?.name);
  });
  return [slotOf(work.key, action), ...slots];
}

function intended(oracle, work, receipt) {
  const { key } = work;
  const { effect, observed, approvals } = receipt;
  const { action } = effect;
  const { time, era } = oracle;
  const grant = oracle.grants.get(receipt.grant);
  const attempt = {
    ...{ key, action, time, era, pins: pinsOf(effect), address: observed.address, amount: observed.amount },
    receipt: receipt.seq,
    agent: work.packet.handoff.to,
    grant: receipt.grant,
    slots: slotsFor(oracle, work, action),
    causes: [
      THING.effect(key, effect.object ?? effect.commit ?? observed.amount),
      ...approvals.map((approval) => THING.approval(key, approval)),
    ],
    asked: oracle.answers.count,
  };
  requireHolder(oracle, work, receipt);
  oracle.require(!work.open, "at most once", `${key} has two intents open`);
  const isSpent = work.executed.has(action) || work.doubts.has(action);
  oracle.require(!isSpent, "at most once", `${action} of ${key} was begun after it may have been done`);
  oracle.require(!oracle.isOnHold, "authority", `${key} was begun on hold`);
  oracle.require(!isPaused(oracle, work), "authority", `${key} was begun while paused`);
  const outOfScope = scopeFault(oracle, work, attempt);
  oracle.require(!outOfScope, "authority", `${key} was begun though ${outOfScope}`);
  const authority = !outOfScope && authorityFor(oracle, work, attempt, grant);
  oracle.require(authority, "approved", `${key} was begun though nobody who counts approved it`);
  if (effect.commit) oracle.reach(`push by ${authority}`);
  if (effect.tag) oracle.reach("tag");
  if (effect.commit === DELETION) oracle.reach("deletion");
  if (effect.rewrite)
    oracle.reach(oracle.target.onlyTakesAway(effect) ? "branch moved backwards" : "rewrite");
  if (grant && ++grant.used === grant.uses) oracle.reach("grant used up");
  if (isTicketless(work)) oracle.reach(`push with no ticket by ${authority}`);
  if (work.sponsor) oracle.reach("push of started work");
  if (effect.commit && approvals.some(({ params }) => !params.commit)) oracle.reach("approved up front");
  if (work.packet.handoff.waybill.parent) oracle.reach(`${effect.commit ? "push" : "request"} passed on`);
  if (work.packet.handoff.depends_on) oracle.reach("push after a dependency");
  if (era > 0) oracle.reach("effect after a restore");
  work.attempts.push(attempt);
  work.open = attempt;
}

function executed(oracle, work, { seq, decision, effect, late, found_by }) {
  const { key } = work;
  const { action } = effect;
  // Of what a restore put in doubt, an operator says that it happened, and not what it was.
  const landed = found_by === "operator" && !work.open ? { action } : effect;
  const isTrue = oracle.hasLanded(key, action, landed);
  oracle.require(isTrue, "no false success", `${action} of ${key} is executed, but that did not land`);
  oracle.require(!work.executed.has(action), "at most once", `${action} of ${key} was receipted twice`);
  work.executed.set(action, { ...landed, receipt: seq });
  if (isTicketless(work)) planNextPush(work.packet.handoff);
  if (decision === "executed" && landed.branch) noteLanding(oracle, work, landed);
  work.doubts.delete(action);
  unstage(oracle, work, action);
  if (work.open?.action === action) work.open = undefined;
  if (late) oracle.reach("late landing");
  if (action.startsWith("push-")) oracle.reach(`further push${isTicketless(work) ? " with no ticket" : ""}`);
}

/** A refusal that clears an intent says so in its conditions. */
function errored(oracle, work, { conditions }) {
  if (conditions?.effect_unknown_from !== null) return;
  oracle.require(work.open?.wasRefused, "at most once", `${work.key} cleared an intent that nobody refused`);
  if (work.open?.grant) oracle.grants.get(work.open.grant).used--;
  work.open = undefined;
}

/** What the broker turns down in its own name is a stage, which ends there. */
function denied(oracle, work, receipt) {
  const { actor, effect, reasons } = receipt;
  errored(oracle, work, receipt);
  if (actor === work.packet.handoff.to || !effect) return;
  unstage(oracle, work, effect.action);
  oracle.reach(`stage dropped as ${reasons[0].code}`);
}

export const EFFECT_DECISIONS = {
  "effect staged"(oracle, work, receipt) {
    const { actor, effect } = receipt;
    if (actor === work.packet.handoff.to) requireHolder(oracle, work, receipt);
    unstage(oracle, work, effect.action);
    work.stages.set(effect.action, effect);
  },
  "effect intended": intended,
  "effect executed": executed,
  "effect performed_by_child": executed,
  "effect denied": denied,
  "effect errored": errored,
  "effect abandoned"(_oracle, work, { effect }) {
    work.doubts.delete(effect.action);
    work.open = undefined;
  },
};
