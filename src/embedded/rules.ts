import { checkDuplicates } from "../checker/duplicates.ts";
import type { Examination, Examined } from "../checker/examine.ts";
import { checkFreshness } from "../checker/freshness.ts";
import { type Verdict, verdictOf } from "../checker/verdict.ts";
import { type Decision, type Rule, type State, unchanged } from "../decide/core/state.ts";
import { type Claim, type FencedEffect, stateOf } from "../ledger/claim-record.ts";
import { fenceFault, unresolvedActions, withEffect } from "../ledger/effects.ts";
import {
  completed,
  dependencyFaults,
  type Holder,
  heldBy,
  ledgerTime,
  releasable,
  released,
  reserve,
} from "../ledger/holding.ts";
import type { ReceiptBody } from "../ledger/receipt.ts";
import { type Reason, type Refusal, reason, refusal } from "../protocol/reasons.ts";
import { claimsIn } from "./claims.ts";

export interface Completed {
  decision: "COMPLETED";
  handoff_id: string | undefined;
  trace_id: string | undefined;
  idempotency_key: string;
  /** Present on a repeat. */
  note?: string;
}

export interface Released {
  decision: "RELEASED";
  idempotency_key: string;
  epoch: number;
  note: string;
}

export type Outcome = "executed" | "not_executed";

export interface Reconciled {
  decision: "RECONCILED";
  idempotency_key: string;
  action: string;
  outcome: Outcome;
}

/** Somebody who says that they hold the claim on `key`. */
export interface Holding extends Holder {
  key: string;
  traceId: string | undefined;
  dependsOn: string[];
}

/** What one step is about. All of it goes into the receipt, so it holds only ids and digests. */
interface FencedStep {
  kind: "claim" | "complete" | "release" | "effect" | "reconcile";
  key: string;
  claim: Claim | undefined;
  action?: string;
}

function receiptOf({ kind, key, claim, action }: FencedStep, decision: string): ReceiptBody {
  const { handoff_id: id, trace_id, from, to, packet_sha256, epoch } = claim ?? {};
  return {
    kind,
    decision,
    handoff: { id, idempotency_key: key, trace_id, from, to, packet_sha256 },
    claim: epoch === undefined ? null : { epoch },
    effect: action === undefined ? undefined : { action },
  };
}

/** Messages quote the packet, so only the codes are kept. */
const codesOf = (reasons: Reason[]) => reasons.map(({ state, code }) => ({ state, code }));

function denied(step: FencedStep, reasons: Reason[]): Decision<Refusal> {
  const receipt = { ...receiptOf(step, "denied"), reasons: codesOf(reasons) };
  return { changes: [], receipts: [receipt], answer: refusal(reasons) };
}

function recorded<Answer>(
  step: FencedStep & { claim: Claim },
  decision: string,
  answer: Answer,
): Decision<Answer> {
  const changes = [{ kind: "claim" as const, key: step.key, value: step.claim }];
  return { changes, receipts: [receiptOf(step, decision)], answer };
}

/** The same answer, with nothing written. */
export function rehearsed<Command, Answer>(rule: Rule<Command, Answer>): Rule<Command, Answer> {
  return (state, command, now) => unchanged(rule(state, command, now).answer);
}

export interface ClaimCommand {
  examination: Examination;
  tokenSha256: string;
  claimLimitMs: number;
}

/** `epoch` is that of the claim which an ACCEPT made. */
export const claimRule: Rule<ClaimCommand, { verdict: Verdict; epoch?: number }> = (state, command, now) => {
  const { examination, tokenSha256, claimLimitMs } = command;
  if (!examination.handoff) {
    const reasons = codesOf(examination.findings.structure ?? []);
    const receipt = { kind: "claim", decision: "denied", handoff: null, claim: null, reasons };
    return { changes: [], receipts: [receipt], answer: { verdict: verdictOf(examination, []) } };
  }
  const { handoff, policy } = examination;
  const key = handoff.idempotency_key;
  const rules = { now, claimLimitMs, exclusivePaths: policy.exclusivePaths };
  // The handoff may have expired while this waited for the lock.
  const findings = { ...examination.findings, freshness: checkFreshness(handoff, policy, now) };
  const verdict = verdictOf({ ...examination, findings }, checkDuplicates(handoff, claimsIn(state), rules));
  if (verdict.decision === "REJECT") {
    return {
      ...denied({ kind: "claim", key, claim: namesIn(examination) }, verdict.reasons),
      answer: { verdict },
    };
  }
  const claim = reserve(state.get("claim", key), { tokenSha256, ...examination }, now);
  return recorded({ kind: "claim", key, claim }, "accepted", { verdict, epoch: claim.epoch });
};

function namesIn({ handoff: { id, trace_id, from, to }, packetSha256 }: Examined): Claim {
  return { handoff_id: id, trace_id, from, to, packet_sha256: packetSha256 };
}

function unmetDependencies(state: State, holding: Holding, claim: Claim): Reason[] {
  return dependencyFaults([...holding.dependsOn, ...(claim.depends_on ?? [])], claimsIn(state));
}

export const completeRule: Rule<Holding, Completed | Refusal> = (state, holding, now) => {
  const { key, handoffId, traceId } = holding;
  const step: FencedStep = { kind: "complete", key, claim: state.get("claim", key) };
  const held = heldBy(step.claim, holding);
  if ("fault" in held) return denied(step, [held.fault]);
  const { claim } = held;
  const answer: Completed = {
    decision: "COMPLETED",
    handoff_id: typeof handoffId === "string" ? handoffId : claim.handoff_id,
    trace_id: traceId ?? claim.trace_id,
    idempotency_key: key,
  };
  if (stateOf(claim) === "COMPLETED") return unchanged({ ...answer, note: "it was completed before" });
  const unmet = unmetDependencies(state, holding, claim);
  if (unmet.length > 0) return denied(step, unmet);
  // Completing frees the dependants, which must not start on an effect that may not have happened.
  const unresolved = unresolvedActions(claim).flatMap((action) => fenceFault(claim, action) ?? []);
  if (unresolved.length > 0) return denied(step, unresolved);
  return recorded({ ...step, claim: completed(claim, now) }, "completed", answer);
};

export interface ReleaseCommand {
  key: string;
  force: boolean;
  claimLimitMs: number;
}

export const releaseRule: Rule<ReleaseCommand, Released | Refusal> = (state, { key, ...terms }, now) => {
  const step: FencedStep = { kind: "release", key, claim: state.get("claim", key) };
  const found = releasable(step.claim, { ...terms, now });
  if ("fault" in found) return denied(step, [found.fault]);
  return recorded<Released>({ ...step, claim: released(found.claim, now) }, "released", {
    decision: "RELEASED",
    idempotency_key: key,
    epoch: found.claim.epoch ?? 1,
    note: "the key can be claimed again, and its effects stay on record",
  });
};

/** Leave to run one action once. */
export interface FencedIntent {
  decision: "INTENDED";
  key: string;
  action: string;
  epoch: number;
}

export const intendRule: Rule<Holding & { action: string }, FencedIntent | Refusal> = (
  state,
  holding,
  now,
) => {
  const { key, action } = holding;
  const step: FencedStep = { kind: "effect", key, action, claim: state.get("claim", key) };
  const held = heldBy(step.claim, holding);
  if ("fault" in held) return denied(step, [held.fault]);
  const fenced = fenceFault(held.claim, action);
  const faults = fenced ? [fenced] : unmetDependencies(state, holding, held.claim);
  if (faults.length > 0) return denied(step, faults);
  const epoch = held.claim.epoch ?? 1;
  const claim = withEffect(held.claim, action, { state: "UNCONFIRMED", epoch, at: ledgerTime(now) });
  return recorded<FencedIntent>({ ...step, claim }, "intended", { decision: "INTENDED", key, action, epoch });
};

const executed = (epoch: number | undefined, now: number): FencedEffect => ({
  state: "EXECUTED",
  epoch,
  at: ledgerTime(now),
});

/** The effect has happened, so it is recorded whatever became of the claim meanwhile. */
export const confirmRule: Rule<FencedIntent, undefined> = (state, { key, action, epoch }, now) => {
  const claim = withEffect(
    state.get("claim", key) ?? { state: "RELEASED", epoch },
    action,
    executed(epoch, now),
  );
  return recorded({ kind: "effect", key, action, claim }, "executed", undefined);
};

export interface ReconcileCommand {
  key: string;
  action: string;
  outcome: Outcome;
}

export const reconcileRule: Rule<ReconcileCommand, Reconciled | Refusal> = (state, command, now) => {
  const { key, action, outcome } = command;
  const step: FencedStep = { kind: "reconcile", key, action, claim: state.get("claim", key) };
  if (!step.claim || !unresolvedActions(step.claim).includes(action)) {
    return denied(step, [reason("effect_not_pending", `${action} is not waiting to be settled`)]);
  }
  const effect = outcome === "executed" ? executed(step.claim.epoch, now) : undefined;
  const answer: Reconciled = { decision: "RECONCILED", idempotency_key: key, action, outcome };
  return recorded({ ...step, claim: withEffect(step.claim, action, effect) }, outcome, answer);
};
