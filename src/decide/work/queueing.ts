// Work that nobody has accepted is no orphan while its receiver is busy, or other work holds its paths. It is only waiting for its turn.
import { BARRIER } from "../../api/vocabulary.ts";
import { classify, isQueuedBehindOthers, limitMs } from "../../lifecycle/classify.ts";
import { Steps, unlessOutOfSteps } from "../../protocol/steps.ts";
import type { Draft } from "../core/draft.ts";
import { journal } from "../core/journal.ts";
import type { Operation } from "../core/operation.ts";
import { blockersOf } from "./exclusive-paths.ts";

/** Whether its time to be accepted has run out, at first or once more. Only work under a packet is taken by workers. */
export function isTurnOverdue({ terms, status, history, tendAt = 0 }: Operation, now: number): boolean {
  if (!terms || status.state !== "queued") return false;
  const { cause } = classify(history, now);
  return cause === "never_accepted" || (cause === "receiver_busy" && tendAt <= now);
}

/** Work with no ticket counts as working for as long as its grant lasts, so it shows nothing. */
export const occupiesReceiver = ({ terms, history }: Operation, now: number) =>
  terms !== undefined && !terms.ticketless && classify(history, now).state === "working";

export interface QueueFacts {
  isReceiverBusy: boolean;
  exclusivePaths: boolean;
}

function isBehindOthers(draft: Draft, { key, terms }: Operation, facts: QueueFacts): boolean {
  if (facts.isReceiverBusy) return true;
  if (!terms || !facts.exclusivePaths) return false;
  return unlessOutOfSteps(() => blockersOf(draft, key, terms, new Steps()), undefined) !== undefined;
}

/** A worker is idle for a moment between two tasks, so it must be found idle twice, a whole limit apart. */
export function keepInQueue(draft: Draft, key: string, facts: QueueFacts): void {
  const operation = draft.get("operation", key);
  if (!operation || !isTurnOverdue(operation, draft.now)) return;
  const { history, wasReceiverIdle } = operation;
  const isBehind = isBehindOthers(draft, operation, facts);
  const record = (decision: string, attempt: string | null) =>
    journal(
      draft,
      { ...operation, wasReceiverIdle: undefined },
      { kind: "status", decision, actor: BARRIER, conditions: { queued_behind_others: attempt } },
    );
  if (!isQueuedBehindOthers(history)) {
    if (isBehind) record("behind", history.attempt.id);
  } else if (!isBehind && wasReceiverIdle) record("observed", null);
  else {
    const tendAt = draft.now + limitMs(history, "ack_seconds");
    draft.put("operation", key, { ...operation, tendAt, wasReceiverIdle: !isBehind || undefined });
  }
}
