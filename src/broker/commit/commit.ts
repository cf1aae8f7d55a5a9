import type { EffectAnswer } from "../../api/views.ts";
import type { Inspected, SendResult } from "../../connectors/connector.ts";
import { paramsPayload } from "../../connectors/request.ts";
import { type ProposalOutcome, type ProposalRequest, propose } from "../../decide/commit/admit.ts";
import { type Finding, settle } from "../../decide/commit/settle.ts";
import { StaleCheck } from "../../decide/core/draft.ts";
import { type Asked, effectOnly, isRepeatOf } from "../../decide/core/effect.ts";
import {
  type Intent,
  type Operation,
  type Payload,
  type Stage,
  stageOf,
} from "../../decide/core/operation.ts";
import { CONTROL } from "../../decide/core/records.ts";
import { endFollowUp, followersDue } from "../../decide/core/stages.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { type Broker, decide, withFreshChecks } from "../context.ts";
import { limitsOf } from "../home/settings.ts";
import type { Membership } from "../identity/membership.ts";
import { type Candidate, Judge, type Judgement } from "./candidate.ts";
import { findingFor, lookForLateLandings, unseenFault } from "./confirm.ts";
import { readPayload, storePayload } from "./payloads.ts";
import { startSendClock } from "./send-deadline.ts";

type Origin = ProposalRequest["origin"];

/** How many proposals of one key are taken in at once. */
const UPLOAD_LANES = [1, 2, 3, 4];

/** The holder of a claim proposes an effect. It is performed, staged or refused. */
export async function proposeEffect(
  broker: Broker,
  key: string,
  tokenSha256: string,
  candidate: Candidate,
): Promise<EffectAnswer> {
  const asked = { pins: candidate.proposed, paramsSha256: candidate.paramsSha256 };
  const origin = { tokenSha256, asked, reviewSecrets: candidate.reviewSecrets };
  const judge = new Judge(broker, candidate);
  // Outside the key's turn, so that an upload which stalls holds up no approval.
  const lanes = UPLOAD_LANES.map((lane) => `\0upload ${lane} ${key}`);
  await broker.turns.take(lanes.find((lane) => !broker.turns.isBusy(lane)) ?? lanes[0] ?? key, async () =>
    judge.receive(await broker.membership.current(), await requireOperation(broker, key)),
  );
  const answer = await broker.turns.take(key, () => commit(broker, key, origin, judge));
  if (!answer) throw new Error("a holder's proposal cannot be superseded");
  // The sweeper does it if this fails, and the proposal is kept either way.
  if (answer.decision === "STAGED") await followUp(broker, key).catch(() => {});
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
      await commit(broker, key, { follower: action }, new Judge(broker, candidate));
    }
    await decide(broker, endFollowUp, { key, dueAt: operation.followUpAt });
  });
}

/** Runs the whole protocol again on what is staged. Undefined if there is no such stage to run any more. */
export function commitStage(broker: Broker, key: string, action: string): Promise<EffectAnswer | undefined> {
  return broker.turns.take(key, async () => {
    const operation = await broker.ledger.get("operation", key);
    const stage = operation && !operation.intent ? stageOf(operation, action) : undefined;
    return stage && commit(broker, key, { stage }, new Judge(broker, candidateOf(broker, stage)));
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
  { version }: Membership,
  { key, revision }: Operation,
  rest: { origin: Origin; judgement: Judgement; lookedFor: number[]; payload?: Payload | undefined },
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
  judge: Judge,
): Promise<EffectAnswer | undefined> {
  let payload: Payload | undefined;
  let deadlineOf = startSendClock(broker);
  try {
    const outcome = await withFreshChecks(broker, async (membership) => {
      const operation = await requireOperation(broker, key);
      const finished = "asked" in origin ? await firstResult(broker, operation, origin.asked) : undefined;
      if (finished && "decision" in finished) return finished;
      let judgement = finished ?? (await judge.judge(membership, operation));
      // After the inspection: an abandoned try that has not landed by now can only land on the tip it saw.
      const { lookedFor, faults } = await lookForLateLandings(broker, operation);
      if (faults.length > 0) judgement = { faults, proposal: judgement.proposal };
      for (;;) {
        deadlineOf = startSendClock(broker);
        const decided = await submitJudgement(broker, membership, operation, {
          origin,
          judgement,
          lookedFor,
          payload,
        });
        if (decided.decision === "CHECK_AGAIN") throw new StaleCheck();
        if (decided.decision !== "NEEDS_PAYLOAD") return decided;
        payload = await storePayload(broker.ledger, (await judge.inspected()).payload());
      }
    });
    if (outcome.decision === "SUPERSEDED") return undefined;
    if (outcome.decision === "REJECT" || outcome.decision === "EXECUTED") return outcome;
    if (outcome.decision === "STAGED") return { ...outcome, advice: await judge.advice() };
    return await perform(broker, key, await judge.inspected(), outcome.intent, deadlineOf(outcome.intent));
  } finally {
    // Not awaited, since removing files is no reason to keep git waiting.
    judge
      .discard()
      .catch((error) => broker.log.error({ key, cause: messageOf(error) }, "a quarantine was left behind"));
  }
}

/** A repeat of a proposal that was executed gets the first result, for as long as the target shows exactly that. */
async function firstResult(
  broker: Broker,
  { key, executed }: Operation,
  asked: Asked,
): Promise<EffectAnswer | { faults: Reason[]; proposal?: undefined } | undefined> {
  const done = executed?.findLast((effect) => isRepeatOf(effect, asked));
  if (!done) return undefined;
  const fault = await unseenFault(broker, done, { exactly: true });
  if (!fault) return { decision: "EXECUTED", key, effect: effectOnly(done), receipt: done.receipt };
  return fault.code === "effect_undone" ? undefined : { faults: [fault] };
}

/** Sends once, and then believes only what it reads from the target. */
async function perform(
  broker: Broker,
  key: string,
  inspected: Inspected,
  intent: Intent,
  deadline: number,
): Promise<EffectAnswer> {
  try {
    const sent = await inspected
      .execute(deadline, () => isStopped(broker, key, intent))
      .catch((error) => ({ outcome: "unknown", message: messageOf(error) }) as const);
    const settled = await decide(broker, settle, {
      key,
      intent,
      finding: await findingOf(broker, key, intent, sent),
    });
    const wasThere = sent.outcome === "confirmed" && sent.wasThere;
    const advice = wasThere ? "The target showed it already, so nothing was sent." : inspected.advice;
    return settled.decision === "REJECT" ? settled : { ...settled, advice };
  } catch (error) {
    // The intent is durable, so the sweeper settles it later. Until then, nobody may hear that it failed.
    broker.log.error({ key, cause: messageOf(error) }, "the outcome of an effect could not be recorded");
    const message = `${intent.action} may have been sent, and the broker could not record how that ended`;
    return { ...refusal([reason("effect_unconfirmed", message)]), key };
  }
}

async function findingOf(broker: Broker, key: string, intent: Intent, sent: SendResult): Promise<Finding> {
  if (sent.outcome === "refused") return sent;
  if (sent.outcome === "confirmed") return { outcome: "landed", wasThere: sent.wasThere };
  const finding = await findingFor(broker, key, intent);
  return finding.outcome === "unseen" && sent.outcome === "unknown"
    ? { ...finding, message: `${sent.message}; ${finding.message}` }
    : finding;
}

async function isStopped({ ledger }: Broker, key: string, { id }: Intent): Promise<boolean> {
  const [control, operation] = await Promise.all([
    ledger.get("control", CONTROL),
    ledger.get("operation", key),
  ]);
  return control?.hold !== undefined || operation?.intent?.id !== id || operation.intent.isStopped === true;
}
