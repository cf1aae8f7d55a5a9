import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { resultOf } from "../../api/result.ts";
import type { Review } from "../../api/review.ts";
import type { EffectAnswer, Pins, RefusalAnswer } from "../../api/views.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { approve as approveRule, OUTCOME, pinsWholly } from "../../decide/commit/approve.ts";
import { authorise } from "../../decide/commit/authorise.ts";
import { keptAnswer } from "../../decide/commit/stage.ts";
import { deny as denyRule } from "../../decide/commit/stop.ts";
import { StaleCheck } from "../../decide/core/draft.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import {
  isCancelled,
  type Operation,
  principalOf,
  type Stage,
  stageOf,
} from "../../decide/core/operation.ts";
import { CONTROL } from "../../decide/core/records.ts";
import { notPermitted, restoreMark } from "../../decide/core/rights.ts";
import { messageOf } from "../../protocol/errors.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { formatTime, MINUTE } from "../../protocol/time.ts";
import { type Broker, decide, findVisible, type Request, refuseFor } from "../context.ts";
import { pagesIn } from "../queries/paging.ts";
import { briefOf, viewOf } from "../queries/views.ts";
import { Judge } from "./candidate.ts";
import { candidateOf, commitStage, submitJudgement } from "./commit.ts";
import {
  approversFor,
  embeddedApprovals,
  endorse,
  given,
  loadHandoff,
  outsiderFaults,
  recheck,
  subjectOf,
} from "./facts.ts";
import { stageOutcome } from "./stage-outcome.ts";

function mayReview({ caller, membership }: Request, operation: Operation): boolean {
  const [from, to] = [principalOf(operation), operation.to];
  if (caller.name === to) return false;
  return (
    caller.name === from ||
    caller.isOperator ||
    approversFor(membership, to, [membership.registry.policyFor(to)]).includes(caller.name)
  );
}

/** What waits under a key, as the broker itself sees it against the live target. */
export async function review(request: Request, { key }: InputOf<"review">): Promise<OutputOf<"review">> {
  const { broker, membership } = request;
  const operation = await findVisible(request, key);
  if (!operation) return refuseFor(request, "review", key, [unknownOperation(key)]);
  if (!mayReview(request, operation))
    return refuseFor(request, "review", key, [notPermitted("the sender or an approver", "review it")]);
  const { from, to, terms, stages = [], review: outcome } = operation;
  if (terms && !outcome && viewOf(operation, broker.ledger.now()).cause === "expired") {
    const expired = reason("handoff_expired", `${key} expired at ${formatTime(terms.expiresAt)}`);
    return refuseFor(request, "review", key, [expired]);
  }
  if (stages.length === 0 && !outcome)
    return refuseFor(request, "review", key, [
      reason("nothing_to_review", `nothing is waiting under ${key}`),
    ]);

  if (operation.intent) {
    const unseen = reason("effect_unconfirmed", `${operation.intent.action} has been sent, and not yet seen`);
    return refuseFor(request, "review", key, [unseen]);
  }
  const examination = terms && (await recheck(broker, membership, terms));
  const restoredAt = restoreMark(await broker.ledger.get("control", CONTROL));
  const ofPacket = {
    ...(terms && { packet_sha256: terms.packetSha256 }),
    ...(restoredAt && { restored_at: restoredAt }),
  };
  const proposals: Review["proposals"] = [];
  const place = ({ action }: Stage) => terms?.effects.findIndex((effect) => effect.action === action) ?? 0;
  for (const stage of stages.toSorted((a, b) => place(a) - place(b))) {
    const described = await describeStage(request, operation, stage, ofPacket);
    if ("decision" in described) return described;
    proposals.push(described);
  }
  const params = { completion: String(outcome?.completion), ...ofPacket };
  return {
    decision: "REVIEW",
    key,
    from,
    to,
    brief:
      terms && examination?.handoff && briefOf(operation, terms, examination.handoff, examination.policy),
    checks: { ...examination?.findings },
    proposals,
    outcome: outcome && {
      approval: { action: OUTCOME, params },
      no_change: outcome.noChange,
      handed_in: operation.handedIn ?? [],
    },
  };
}

async function describeStage(
  request: Request,
  operation: Operation,
  stage: Stage,
  ofPacket: Pins,
): Promise<Review["proposals"][number] | RefusalAnswer> {
  const { broker, membership } = request;
  const judge = new Judge(broker, candidateOf(broker, stage));
  try {
    const judgement = await judge.judge(membership, operation);
    if (
      "grounds" in judgement &&
      judgement.proposal.address === (stage.address ?? judgement.proposal.address)
    ) {
      const params = { ...stage.pins, ...ofPacket };
      const description = await (await judge.inspected()).describe();
      const { findings, quorum, follows } = judgement.grounds;
      const standing = authorise(
        stage.pins,
        { ...judgement.grounds, quorum: Number.POSITIVE_INFINITY },
        broker.ledger.now(),
        () => false,
      );
      return {
        type: stage.type,
        approval: { action: stage.action, params },
        lacks: stage.lacks,
        description,
        findings,
        quorum: {
          needed: Math.max(quorum, 1),
          approved_by: "approvedBy" in standing ? standing.approvedBy : [],
        },
        automatic: follows !== undefined,
      };
    }
    const faults =
      "faults" in judgement ? judgement.faults : [reason("target_changed", "the target is not where it was")];
    if (faults[0]?.state === "retryable") return await refuseFor(request, "review", operation.key, faults);
    // Nobody should read what can no longer land, so a stage gone stale returns to its agent now.
    const outcome = await submitJudgement(broker, membership, operation, {
      origin: { stage },
      judgement,
      lookedFor: [],
    });
    if (outcome.decision === "REJECT") return outcome;
    throw new StaleCheck();
  } catch (error) {
    if (error instanceof EffectRefusal) return refuseFor(request, "review", operation.key, [error.reason]);
    throw error;
  } finally {
    await judge.discard();
  }
}

/** Takes a signed approval, and then performs whatever it covers. */
export async function approve(request: Request, input: InputOf<"approve">): Promise<OutputOf<"approve">> {
  const { broker, membership } = request;
  const { key, approval } = input;
  const operation = await findVisible(request, key);
  if (!operation) return refuseFor(request, "approval", key, [unknownOperation(key)]);
  const endorsement = endorse(broker, membership, operation, given(broker, approval, subjectOf(operation)));
  if (
    approval.action === OUTCOME &&
    approval.approver === principalOf(operation) &&
    approval.approver !== operation.to
  ) {
    endorsement.faults = endorsement.faults.filter(({ code }) => code !== "approver_not_trusted");
  }
  if (endorsement.faults.length === 0) endorsement.faults = await outsiderFaults(broker, operation, approval);
  const caller = { ...request.caller, requestId: undefined };
  const recorded = await decide(broker, approveRule, {
    caller,
    key,
    endorsement,
    reviewed: input.reviewed === true,
  });
  if (recorded.decision === "REJECT" || approval.action === OUTCOME) return recorded;

  const stage = operation.stages?.find(({ action, type }) => [action, type].includes(approval.action));
  if (!stage) return recorded;
  const since = recorded.receipt ?? 0;
  const committed = await commitStage(broker, key, stage.action).catch((error) => {
    // The approval is durable, so the sweeper carries on with it.
    broker.log.error({ key, cause: messageOf(error) }, "an approved stage could not be tried");
    return keptAnswer(key, { ...stage, lacks: [], awaits: "retry:broker_error" }, since);
  });
  const answer = committed ?? (await outcomeElsewhere(broker, key, stage, since));
  // An approval that was not of this very stage stands, whatever became of the stage.
  const isRefused = resultOf(answer) === "refused";
  const after = isRefused ? await broker.ledger.get("operation", key) : undefined;
  const stands =
    after && !isCancelled(after) && after.approvals?.some(({ digest }) => digest === endorsement.digest);
  return stands && !pinsWholly(approval, stage) ? recorded : answer;
}

/** Another broker, or this one's sweeper, took the stage up first. */
async function outcomeElsewhere(
  broker: Broker,
  key: string,
  stage: Stage,
  since: number,
): Promise<EffectAnswer> {
  async function look(): Promise<EffectAnswer | undefined> {
    const operation = await broker.ledger.get("operation", key);
    const isBehindAnother = operation?.intent?.action !== stage.action;
    const waiting = operation && isBehindAnother ? stageOf(operation, stage.action) : undefined;
    return stageOutcome(operation, stage, since) ?? (waiting && keptAnswer(key, waiting, since));
  }
  const unseen = [reason("effect_unconfirmed", `${stage.action} has been sent and not yet seen`)];
  return (await broker.watchers.until(look, { key, timeoutMs: MINUTE })) ?? { ...refusal(unseen), key };
}

export async function deny(
  request: Request,
  { key, text, commit }: InputOf<"deny">,
): Promise<OutputOf<"deny">> {
  const { broker, caller } = request;
  const operation = await findVisible(request, key);
  const embedded = new Map<string, string[]>();
  const family = operation ? [operation] : [];
  for (const { key, terms } of family) {
    if (!terms) continue;
    const digests = embeddedApprovals(broker, await loadHandoff(broker, terms)).map(({ digest }) => digest);
    embedded.set(terms.packetSha256, digests);
    for await (const page of pagesIn(broker.ledger, [INDEX.childrenOf(key)], 100)) {
      const children = await broker.ledger.getMany(
        "operation",
        page.map((entry) => entry.key),
      );
      family.push(...children.filter((child) => child !== undefined));
    }
  }
  return decide(broker, denyRule, {
    caller,
    key,
    text,
    commit,
    embedded,
    textSha256: broker.crypto.sha256(text),
    mayReview: operation !== undefined && mayReview(request, operation),
  });
}
