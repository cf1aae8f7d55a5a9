import type { EffectAnswer, RefusalAnswer } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { HOUR, SECOND } from "../../protocol/time.ts";
import type { JsonObject } from "../../protocol/values.ts";
import { type Draft, rule } from "../core/draft.ts";
import { describe, effectOnly, isSameEffect } from "../core/effect.ts";
import { linkOf, withFollowed } from "../core/followed.ts";
import { ancestorsOf, holdOver } from "../core/holds.ts";
import { journal } from "../core/journal.ts";
import {
  type Effect,
  type Intent,
  isExecuted,
  isRemoval,
  type Operation,
  stageOf,
} from "../core/operation.ts";
import { noteLanding } from "../core/repeats.ts";
import { revokedFault } from "../core/rights.ts";
import { retried, unstaged, withFollowUp } from "../core/stages.ts";
import { endSend, noteOwner, noteSeen, WATCH } from "../core/trail.ts";
import { completion, endsWithItsEffects } from "../work/complete.ts";
import { receiptedApproval, withoutApprovalsOf } from "./approvals.ts";
import { countUse, signerOf } from "./grants.ts";
import { beginRoutineGrants } from "./routine.ts";
import { failTry } from "./stage.ts";
import { LANDINGS_KEPT, withNextAction } from "./ticketless.ts";
import { noteMove } from "./unreviewed.ts";

export type Observation =
  /** The target was read, and shows the effect. `wasThere` says that it did so before anything was sent, and `wasTaken` that it answered the send. */
  | { outcome: "landed"; wasThere?: true | undefined; wasTaken?: boolean | undefined }
  /** The one send was turned down for certain. Nothing else clears an intent. */
  | { outcome: "refused"; reason: Reason; retryAfterMs?: number | undefined }
  /** The target was silent, could not be read, or does not show the effect. */
  | ({ outcome: "unseen"; message: string } & Pick<Intent, "isOver" | "needsFinding">);

export interface Settlement {
  key: string;
  intent: Intent;
  observation: Observation;
  /** What the one send gave for the agent. */
  output?: Effect["output"];
}

/** Records what became of an intent. Any broker may report it, any number of times. */
export const settle = rule((draft, { key, intent: sent, observation, output }: Settlement): EffectAnswer => {
  const operation = draft.get("operation", key);
  if (!operation) throw new Error(`the ledger records a send for ${key}, and has lost the work itself`);
  const isLive = operation.intent?.id === sent.id;
  const recorded = isLive ? operation.intent : operation.abandoned?.find(({ id }) => id === sent.id);
  if (observation.outcome === "refused") endSend(draft, sent);
  if (!recorded) return settledBefore(operation, sent);
  const intent = { ...recorded, output: output ?? recorded.output };

  if (observation.outcome === "landed") {
    noteSeen(draft, intent, observation.wasTaken === true);
    const details = {
      ...describe(intent),
      approvals: intent.approvals.map(receiptedApproval),
      grant: intent.grant,
      granted_by: signerOf(draft, intent.grant),
      already_there: observation.wasThere,
      output_sha256: intent.output?.sha256,
      link: linkOf(intent, operation),
      intent: intent.id,
      late: !isLive || undefined,
    };
    return executed(draft, operation, intent, { actor: BARRIER, details });
  }
  if (!isLive) return keepWatching(draft, operation, intent);
  if (observation.outcome === "unseen") return unconfirmed(draft, operation, intent, observation);
  const stage = stageOf(operation, intent.action);
  countUse(draft, intent.grant, -1);
  const failed = {
    faults: [observation.reason],
    proposal: intent,
    stage,
    retryAfterMs: observation.retryAfterMs,
  };
  return failTry(draft, settled(operation, intent.action), failed, {
    conditions: { effect_unknown_from: null },
  });
});

/** Whether somebody has stopped the work, its agent, its grant or everything, since this intent was recorded. */
export const isStopped = rule((draft, { key, id }: { key: string; id: number }): boolean => {
  const operation = draft.get("operation", key);
  if (operation?.intent?.id !== id || operation.intent.isStopped || holdOver(draft, operation)) return true;
  const { grant } = operation.intent;
  return Boolean(revokedFault(draft, operation) || (grant && draft.get("grant", grant)?.revoked));
});

function settledBefore({ key, terms, executed = [] }: Operation, sent: Intent): EffectAnswer {
  const done = executed.find(({ action }) => action === sent.action);
  if (
    !done &&
    terms?.ticketless &&
    executed.at(-LANDINGS_KEPT) &&
    executed.every(({ receipt }) => receipt > sent.id)
  )
    return {
      ...refusal([
        reason(
          "effect_unconfirmed",
          `${sent.action} was settled by another request meanwhile, and its receipts say how it ended`,
        ),
      ]),
      key,
    };
  if (!done)
    return { ...refusal([reason("effect_not_pending", `${sent.action} was settled as not executed`)]), key };
  return isSameEffect(done, sent)
    ? { decision: "EXECUTED", key, effect: effectOnly(done), receipt: done.receipt }
    : {
        ...refusal([reason("effect_already_executed", `an earlier try of ${sent.action} landed instead`)]),
        key,
      };
}

/** The operation with nothing open about this action. */
export function settled(operation: Operation, action: string): Operation {
  const doubts = operation.doubts?.filter((doubt) => doubt.action !== action);
  return {
    ...operation,
    intent: operation.intent?.action === action ? undefined : operation.intent,
    doubts: doubts?.length ? doubts : undefined,
  };
}

/** The condition that remains once one action is settled. */
export function stillUnknown({ intent, doubts }: Operation) {
  return intent || doubts ? undefined : { effect_unknown_from: null };
}

type Landing = Effect & { fingerprint?: string };

/** Records that an effect has happened, for its own work and for each handoff that it was passed on from. */
export function executed(
  draft: Draft,
  operation: Operation,
  effect: Landing,
  entry: { actor: string; details: JsonObject },
): EffectAnswer {
  if (effect.move) noteMove(draft, operation.to, effect.move);
  if (effect.move) noteOwner(draft, operation.to, effect.move);
  noteLanding(draft, effect);
  const answer = recordLanding(draft, operation, effect, { ...entry, decision: "executed", followsUp: true });
  creditAncestors(draft, operation, effect, answer.receipt);
  beginRoutineGrants(draft, operation, effect.fingerprint);
  return answer;
}

export function creditAncestors(
  draft: Draft,
  operation: Operation,
  effect: Landing,
  receipt: number | undefined,
): void {
  const followsUp = !operation.terms?.effects.some(({ automatic }) => automatic);
  for (const ancestor of ancestorsOf(draft, operation)) {
    // What a restore has put in doubt does not say what it stands for.
    const { action } = effect.standsFor?.find(({ key }) => key === ancestor.key) ?? effect;
    const isPlanned = ancestor.terms?.effects.some(
      (each) => each.action === action && each.type === effect.type,
    );
    if (!isPlanned || isExecuted(ancestor, action)) continue;
    const details = {
      ...describe({ ...effect, action }),
      performed_under: operation.key,
      executed: receipt,
    };
    recordLanding(
      draft,
      ancestor,
      { ...effect, action },
      { actor: BARRIER, decision: "performed_by_child", details, followsUp },
    );
  }
}

function recordLanding(
  draft: Draft,
  before: Operation,
  effect: Landing,
  { followsUp, ...heading }: { actor: string; decision: string; details: JsonObject; followsUp: boolean },
): EffectAnswer {
  const { key } = before;
  const { action } = effect;
  const receipt = draft.nextSeq;
  const abandoned = before.abandoned?.filter((intent) => intent.action !== action);
  const stage = stageOf(before, action);
  const displaced = stage && !isSameEffect(stage, effect) ? stage : undefined;
  const cleared = unstaged(draft, settled(before, action), action);
  const done: Operation = {
    ...retried(displaced ? withoutApprovalsOf(cleared, displaced.pins) : cleared, draft.now),
    abandoned: abandoned?.length ? abandoned : undefined,
    executed: [
      ...(before.executed ?? []),
      {
        ...effectOnly(effect),
        memo: effect.memo ?? {},
        move: isRemoval(effect) ? effect.move : undefined,
        address: effect.address,
        output: effect.output,
        paramsSha256: effect.paramsSha256,
        receipt,
      },
    ],
  };
  const landed = withNextAction(withFollowed(draft, done, effect), action);
  const isHeld = draft.claim(key)?.state === "RESERVED";
  const { operation, entry } = endsWithItsEffects(landed)
    ? completion(draft, landed, { noChange: false })
    : {
        operation: isHeld && followsUp ? withFollowUp(draft, landed) : landed,
        entry: { events: isHeld ? [{ event: "progress", reason: "executed" } as const] : [] },
      };
  // The agent had no part in this completion, so it may not have heard the last notice.
  const unheard = { ...operation, notice: before.notice };
  journal(draft, unheard, {
    ...entry,
    ...heading,
    kind: "effect",
    conditions: { ...stillUnknown(operation), evidence_unreachable: false },
    notice: displaced ? droppedFor(displaced, effect) : { kind: "executed", effect: effectOnly(effect) },
  });
  return { decision: "EXECUTED", key, effect: effectOnly(effect), receipt };
}

/** Whoever waits for a stage must not take another's landing for its own. */
function droppedFor(stage: Effect, landed: Effect) {
  const [was, instead] = [stage, landed].map(({ pins }) => Object.values(pins).join(" "));
  const message = `what was staged (${was}) is dropped, as ${stage.action} has landed as ${instead}`;
  return { kind: "refused" as const, reasons: [reason("proposal_changed", message)] };
}

/** The longer an effect has gone unseen, the less often the target is asked. */
function nextLook(intent: Intent, now: number): number {
  return now + Math.round(Math.min(HOUR, Math.max(SECOND, (now - intent.deadline) / 4)));
}

type Unseen = Extract<Observation, { outcome: "unseen" }>;

function unconfirmed(draft: Draft, operation: Operation, intent: Intent, unseen: Unseen): RefusalAnswer {
  const { message, needsFinding, isOver = intent.isOver } = unseen;
  const reasons = [reason("effect_unconfirmed", message)];
  const checkAt = nextLook(intent, draft.now);
  const watched = { ...operation, intent: { ...intent, unknown: true, checkAt, isOver, needsFinding } };
  if (intent.unknown) {
    draft.put("operation", operation.key, watched);
    return { ...refusal(reasons), key: operation.key };
  }
  const { receipt } = journal(draft, watched, {
    kind: "effect",
    decision: "unconfirmed",
    actor: BARRIER,
    reasons,
    conditions: { effect_unknown_from: draft.now },
    notice: { kind: "unknown", reasons, effect: effectOnly(intent) },
    details: { ...describe(intent), intent: intent.id },
  });
  return { ...refusal(reasons), key: operation.key, receipt };
}

/** A clock that leaps must not end a watch, so it ends with a day's worth of looks, which are counted. */
const LAST_LOOKS = 24;

function keepWatching(draft: Draft, operation: Operation, intent: Intent): EffectAnswer {
  const others = operation.abandoned?.filter(({ id }) => id !== intent.id) ?? [];
  const isOverdue = draft.now > intent.deadline + WATCH && draft.now >= intent.checkAt;
  const lastLooks = isOverdue ? (intent.lastLooks ?? 0) + 1 : intent.lastLooks;
  const isOver = (lastLooks ?? 0) > LAST_LOOKS;
  const checkAt = nextLook(intent, draft.now);
  const abandoned = isOver ? others : [...others, { ...intent, lastLooks, checkAt }];
  draft.put("operation", operation.key, {
    ...operation,
    abandoned: abandoned.length > 0 ? abandoned : undefined,
  });
  if (isOver) return settledBefore(operation, intent);
  const unseen = reason(
    "effect_unconfirmed",
    `the broker stopped waiting for ${intent.action}, which may still land`,
  );
  return { ...refusal([unseen]), key: operation.key };
}
