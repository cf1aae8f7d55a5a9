import type { EffectAnswer } from "../api/views.ts";
import type { Inspected } from "../connectors/connector.ts";
import { type Intent, type Operation, type Payload, type Stage, stageOf } from "../decide/operation.ts";
import { effectOnly, type ProposalOutcome, type ProposalRequest, propose } from "../decide/propose.ts";
import { type Finding, isSameEffect, settle } from "../decide/settle.ts";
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
  const answer = await broker.turns.take(key, () => commit(broker, key, { tokenSha256 }, candidate));
  if (!answer) throw new Error("only a stage can be superseded");
  return answer;
}

/** Runs the whole protocol again on what is staged. Undefined if there is no such stage to run any more. */
export function commitStage(broker: Broker, key: string, action: string): Promise<EffectAnswer | undefined> {
  return broker.turns.take(key, async () => {
    const operation = await broker.ledger.get("operation", key);
    const stage = operation && !operation.intent ? stageOf(operation, action) : undefined;
    return stage && commit(broker, key, { stage }, candidateOf(broker, stage));
  });
}

export function candidateOf(broker: Broker, { action, pins, payload }: Stage): Candidate {
  return {
    fits: ({ name }) => name === action,
    label: action,
    proposed: pins,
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
    if (outcome.decision !== "INTENDED") return outcome;
    // By this host's clock from before the intent, so a broker that was paused since starts no send.
    const deadline = askedAt + limitsOf(broker.home.settings).sendMs;
    const finding = await perform(broker, await judge.inspected(), outcome.intent, deadline);
    return await decide(broker, settle, { key, intent: outcome.intent, finding });
  } finally {
    // Not awaited, since removing files is no reason to keep git waiting.
    judge
      .discard()
      .catch((error) => broker.log.error({ key, cause: messageOf(error) }, "a quarantine was left behind"));
  }
}

/** A retry of a proposal that was executed gets the first result. */
function finishedBefore({ key, executed }: Operation, { proposed }: Candidate): EffectAnswer | undefined {
  const done = executed?.find((effect) => isSameEffect(effect, { pins: proposed }));
  return done && { decision: "EXECUTED", key, effect: effectOnly(done), receipt: done.receipt };
}

/** Sends once, and then believes only what it reads from the target. */
async function perform(
  broker: Broker,
  inspected: Inspected,
  intent: Intent,
  deadline: number,
): Promise<Finding> {
  const sent = await inspected
    .execute(deadline)
    .catch((error) => ({ outcome: "unknown", message: messageOf(error) }) as const);
  if (sent.outcome === "refused") return sent;
  const finding = await findingFor(broker, intent);
  return finding.outcome === "unseen" && sent.outcome === "unknown"
    ? { ...finding, message: `${sent.message}; ${finding.message}` }
    : finding;
}
