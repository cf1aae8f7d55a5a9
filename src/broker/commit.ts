import type { EffectAnswer } from "../api/views.ts";
import type { Inspected } from "../connectors/connector.ts";
import { paramsPayload } from "../connectors/request.ts";
import { effectOnly } from "../decide/effect.ts";
import { type Intent, type Operation, type Payload, type Stage, stageOf } from "../decide/operation.ts";
import { type ProposalOutcome, type ProposalRequest, propose } from "../decide/propose.ts";
import { type Finding, isSameEffect, settle } from "../decide/settle.ts";
import { endFollowUp, followersDue } from "../decide/staging.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { type Broker, decide, withFreshChecks } from "./context.ts";
import { type Candidate, Judge, type Judgement } from "./judge.ts";
import { readPayload, storePayload } from "./payloads.ts";
import { findingFor, lookForLateLandings } from "./reconcile.ts";
import type { Roster } from "./roster.ts";
import { limitsOf } from "./settings.ts";

type Origin = ProposalRequest["origin"];

/** The holder of a claim proposes an effect. It is performed, staged or refused. */
export async function proposeEffect(
  broker: Broker,
  key: string,
  tokenSha256: string,
  candidate: Candidate,
): Promise<EffectAnswer> {
  const origin = { tokenSha256, reviewSecrets: candidate.reviewSecrets };
  const answer = await broker.turns.take(key, () => commit(broker, key, origin, candidate));
  if (!answer) throw new Error("a holder's proposal cannot be superseded");
  if (answer.decision === "STAGED") await followUp(broker, key);
  return answer;
}

/** Stages the effects that follow one that is staged or done, so that one review covers them all. */
export function followUp(broker: Broker, key: string): Promise<void> {
  return broker.turns.take(key, async () => {
    const operation = await broker.ledger.get("operation", key);
    if (operation?.followUpAt === undefined || operation.intent) return;
    for (const action of followersDue(operation)) {
      const candidate: Candidate = {
        fits: ({ name }) => name === action,
        label: action,
        proposed: {},
        payload: paramsPayload({}),
      };
      await commit(broker, key, { follower: action }, candidate);
    }
    await decide(broker, endFollowUp, { key, dueAt: operation.followUpAt });
  });
}

/** Runs the whole protocol again on what is staged. Undefined if there is no such stage to run any more. */
export function commitStage(broker: Broker, key: string, action: string): Promise<EffectAnswer | undefined> {
  return broker.turns.take(key, async () => {
    const operation = await broker.ledger.get("operation", key);
    const stage = operation && !operation.intent ? stageOf(operation, action) : undefined;
    return stage && commit(broker, key, { stage }, candidateOf(broker, stage));
  });
}

export function candidateOf(broker: Broker, { action, pins, paramsSha256, payload }: Stage): Candidate {
  return {
    fits: ({ name }) => name === action,
    label: action,
    proposed: pins,
    paramsSha256,
    payload: readPayload(broker.ledger, payload),
  };
}

async function requireOperation(broker: Broker, key: string): Promise<Operation> {
  const operation = await broker.ledger.get("operation", key);
  if (!operation) throw new WaybillError("operation_unknown", `there is no work under ${key}`);
  return operation;
}

export function submitJudgement(
  broker: Broker,
  { version }: Roster,
  { key, revision }: Operation,
  rest: { origin: Origin; judgement: Judgement; payload?: Payload | undefined },
): Promise<ProposalOutcome> {
  return decide(broker, propose, {
    key,
    revision,
    registryVersion: version,
    limits: limitsOf(broker.home.settings),
    ...rest,
  });
}

/** The commit protocol. The order of its steps is what keeps the promises. */
async function commit(
  broker: Broker,
  key: string,
  origin: Origin,
  candidate: Candidate,
): Promise<EffectAnswer | undefined> {
  const judge = new Judge(broker, candidate);
  let payload: Payload | undefined;
  let askedAt = 0;
  try {
    const outcome = await withFreshChecks(broker, async (roster) => {
      const operation = await requireOperation(broker, key);
      const finished = "tokenSha256" in origin ? finishedBefore(operation, candidate) : undefined;
      if (finished) return finished;
      let judgement = await judge.judge(roster, operation);
      // After the inspection: an abandoned try that has not landed by now can only land on the tip it saw.
      const unseen = await lookForLateLandings(broker, operation);
      if (unseen.length > 0) judgement = { faults: unseen, proposal: judgement.proposal };
      for (;;) {
        askedAt = Date.now();
        const decided = await submitJudgement(broker, roster, operation, { origin, judgement, payload });
        if (decided.decision !== "NEEDS_PAYLOAD") return decided;
        payload = await storePayload(broker.ledger, (await judge.inspected()).payload());
      }
    });
    if (outcome.decision === "SUPERSEDED") return undefined;
    if (outcome.decision === "REJECT" || outcome.decision === "EXECUTED") return outcome;
    const inspected = await judge.inspected();
    const { advice } = inspected;
    if (outcome.decision === "STAGED") return { ...outcome, advice };
    // By this host's clock from before the intent, so a broker that was paused since starts no send.
    const deadline = askedAt + limitsOf(broker.home.settings).sendMs;
    const finding = await perform(broker, key, inspected, outcome.intent, deadline);
    const settled = await decide(broker, settle, { key, intent: outcome.intent, finding });
    return settled.decision === "REJECT" ? settled : { ...settled, advice };
  } finally {
    // Not awaited, since removing files is no reason to keep git waiting.
    judge
      .discard()
      .catch((error) => broker.log.error({ key, cause: messageOf(error) }, "a quarantine was left behind"));
  }
}

/** A retry of a proposal that was executed gets the first result. */
function finishedBefore(
  { key, executed }: Operation,
  { proposed, paramsSha256 }: Candidate,
): EffectAnswer | undefined {
  const done = executed?.find(
    (effect) => effect.paramsSha256 === paramsSha256 && isSameEffect(effect, { pins: proposed }),
  );
  return done && { decision: "EXECUTED", key, effect: effectOnly(done), receipt: done.receipt };
}

/** Sends once, and then believes only what it reads from the target. */
async function perform(
  broker: Broker,
  key: string,
  inspected: Inspected,
  intent: Intent,
  deadline: number,
): Promise<Finding> {
  const sent = await inspected
    .execute(deadline)
    .catch((error) => ({ outcome: "unknown", message: messageOf(error) }) as const);
  if (sent.outcome === "refused") return sent;
  if (sent.outcome === "confirmed") return { outcome: "landed" };
  const finding = await findingFor(broker, key, intent);
  return finding.outcome === "unseen" && sent.outcome === "unknown"
    ? { ...finding, message: `${sent.message}; ${finding.message}` }
    : finding;
}
