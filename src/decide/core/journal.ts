import type { Notice, Recorded, RefusalAnswer } from "../../api/views.ts";
import { BARRIER, type EventName, MAX_REASON_LENGTH, type OperationState } from "../../api/vocabulary.ts";
import { foldReceipt, type LifecycleEvent } from "../../lifecycle/chained.ts";
import { classify, isQueuedBehindOthers, limitMs } from "../../lifecycle/classify.ts";
import type { Conditions, History } from "../../lifecycle/history.ts";
import { isRecoverable } from "../../lifecycle/recovery.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { type JsonObject, merged } from "../../protocol/values.ts";
import { isListedFirst } from "./advice.ts";
import type { Caller, Draft } from "./draft.ts";
import { listEffects } from "./effect.ts";
import { awaitedBy, type Operation } from "./operation.ts";
import { withoutOldReadings } from "./readings.ts";
import { TALLY } from "./records.ts";
import { keepWords } from "./words.ts";

const MAX_RECEIPTED_REASONS = 20;

/** By default an event is of the present attempt, and by the entry's actor. */
export type EventDraft = Partial<Omit<LifecycleEvent, "time" | "operation_id">> & { event: EventName };

export interface Entry {
  kind: string;
  decision: string;
  actor: string;
  reasons?: Reason[] | undefined;
  events?: EventDraft[] | undefined;
  conditions?: Conditions | undefined;
  notice?: Omit<Notice, "receipt"> | undefined;
  /** Further members of the receipt. Never anybody's prose or secret. */
  details?: JsonObject | undefined;
}

/** An operation before its first receipt. */
export type NewOperation = Omit<Operation, "history" | "status"> &
  Partial<Pick<Operation, "history" | "status">>;

/**
 * Stores an operation together with the receipt of what happened to it. Its history and state come from
 * that receipt alone, so the chain can always rebuild them.
 */
export function journal(draft: Draft, operation: NewOperation, entry: Entry): Recorded & { receipt: number } {
  const { now } = draft;
  const { key, status: before } = operation;
  const events = eventsFor(operation, entry, now);
  const history = foldReceipt(operation.history, { events, conditions: entry.conditions }, now);
  if (!history) throw new Error(`${key} was journalled before it was delegated`);
  const classification = classify(history, now);
  const { state, cause, changesAt } = classification;
  const isNewState = state !== before?.state;

  const receipt = draft.receipt(
    merged(heading(draft, operation, entry), {
      events: events.length > 0 ? events : undefined,
      conditions: entry.conditions,
      status: isNewState ? { state, cause, was: before?.state ?? null } : undefined,
      latency: latencyOf(operation.history, history, now),
    }),
  );
  if (isNewState) recount(draft, before?.state, state);
  const isNewAttempt = history.attempts !== operation.history?.attempts;
  const status: Operation["status"] = {
    state,
    since: before && !isNewState && !isNewAttempt ? before.since : now,
    changesAt,
  };
  const next = merged(operation, {
    history,
    status,
    awaited: awaitedBy(operation, entry.notice?.kind),
    notice: entry.notice
      ? { ...entry.notice, receipt, earlier: wordsIn(operation.notice) }
      : operation.notice,
    tendAt: nextTending(operation, history, state, now),
    wordsKept: keepWords(draft, operation, entry, receipt),
  });
  status.isListedFirst = isListedFirst(next, classification);
  draft.put("operation", key, withoutOldReadings(draft, next));
  return { decision: "RECORDED", key, handoff_id: history.attempt.id, status: state, receipt };
}

/** A person's words are kept nowhere else, so later news must not push them out. */
export function wordsIn(notice: Notice | undefined): Notice["earlier"] {
  if (!notice) return undefined;
  const { kind, by, text, question, earlier } = notice;
  return kind === "answered" || kind === "denied" || kind === "feedback" || kind === "told"
    ? [...(earlier ?? []), { kind, by, text, question }]
    : earlier;
}

/** The entry's own events, and those that say when the barrier starts or stops holding the work. */
function eventsFor(operation: NewOperation, entry: Entry, now: number): LifecycleEvent[] {
  const drafts = [...(entry.events ?? [])];
  const awaited = awaitedBy(operation, entry.notice?.kind);
  if (awaited !== undefined && (drafts.length > 0 || awaited !== operation.awaited)) {
    drafts.push({ event: "waiting", actor: BARRIER, reason: awaited });
  } else if (awaited === undefined && operation.awaited !== undefined && drafts.length === 0) {
    drafts.push({ event: "progress", actor: BARRIER });
  }
  let attempt = operation.history?.attempt.id ?? "";
  return drafts.map((event) => {
    if (event.event === "delegated") attempt = event.handoff_id ?? attempt;
    return merged(event, {
      time: formatTime(now),
      operation_id: operation.key,
      handoff_id: event.handoff_id ?? attempt,
      actor: event.actor ?? entry.actor,
      reason: event.reason?.slice(0, MAX_REASON_LENGTH).toWellFormed(),
    });
  });
}

function heading(
  draft: Draft,
  subject: ReceiptSubject | undefined,
  { kind, decision, actor, reasons, details }: Entry,
) {
  const terms = subject?.terms;
  const epoch = subject && terms ? draft.claim(subject.key)?.epoch : undefined;
  return {
    ...details,
    kind,
    decision,
    actor,
    // A message can quote a file or an upstream, so only codes go into the chain.
    reasons: reasons?.slice(0, MAX_RECEIPTED_REASONS).map(({ state, code }) => ({ state, code })) ?? [],
    handoff: subject && {
      idempotency_key: subject.key,
      id: terms?.id,
      trace_id: terms?.traceId,
      from: subject.from,
      to: subject.to,
      packet_sha256: terms?.packetSha256,
    },
    claim: epoch === undefined ? undefined : { epoch },
  };
}

/** How long the step that this receipt ends has taken, in milliseconds. */
function latencyOf(before: History | undefined, { attempt }: History, now: number): JsonObject | undefined {
  const { accepted, delegated, verdict, report } = attempt;
  if (accepted && delegated && accepted !== before?.attempt.accepted) return { accept: now - delegated.time };
  if (verdict && report && verdict !== before?.attempt.verdict) return { verify: now - report.time };
  return undefined;
}

function recount(draft: Draft, was: OperationState | undefined, state: OperationState): void {
  const { tally } = draft;
  const states = { ...tally.states, [state]: (tally.states[state] ?? 0) + 1 };
  if (was) states[was] = (states[was] ?? 1) - 1;
  draft.put("tally", TALLY, { ...tally, states });
}

/** Recovery rules look at trouble at once, except that a step on an outcome gets time to work. */
function nextTending({ recovery }: NewOperation, history: History, state: OperationState, now: number) {
  if (state === "queued" && isQueuedBehindOthers(history)) return now + limitMs(history, "ack_seconds");
  if (!isRecoverable(state) || recovery?.escalated) return undefined;
  const isWaitingOnStep = recovery && state === "failed_outcome";
  return isWaitingOnStep ? Math.max(now, recovery.lastAt + limitMs(history, "verify_seconds")) : now;
}

type ReceiptSubject = Pick<Operation, "key"> & Partial<Pick<Operation, "from" | "to" | "terms">>;

/** A receipt that changes no operation. */
export function note(draft: Draft, subject: ReceiptSubject | undefined, entry: Entry): number {
  return draft.receipt(heading(draft, subject, entry));
}

/** Refuses a request, changing nothing but the chain. */
export function refuse(
  draft: Draft,
  request: { kind: string; actor: string; subject?: ReceiptSubject | undefined; details?: JsonObject },
  ...reasons: Reason[]
): RefusalAnswer {
  const { kind, actor, subject, details } = request;
  const receipt = note(draft, subject, { kind, decision: "denied", actor, reasons, details });
  return { ...refusal(reasons), key: subject?.key, receipt };
}

/** A refusal must not read as if nothing under its key could happen any more. */
export function stillKept(operation: Operation | undefined): Pick<RefusalAnswer, "still_kept"> {
  return operation?.stages ? { still_kept: listEffects([operation], ({ stages }) => stages) } : {};
}

export function unchangedAnswer({ key, status, history }: Operation): Recorded {
  return { decision: "UNCHANGED", key, handoff_id: history.attempt.id, status: status.state };
}

export function maySee(
  { from, to, terms }: Pick<Operation, "from" | "to" | "terms">,
  caller: Caller,
): boolean {
  // A one-off effect that is in no repository is for each run of its agent.
  const isInRun = (arena: string) =>
    arena === caller.run?.arena || (terms?.ticketless?.isOneOff === true && arena === `to:${to}`);
  if (caller.run && !(terms?.grant !== undefined && terms.arenas.some(isInRun))) return false;
  return caller.isHuman || caller.isOperator || caller.name === to || caller.name === from;
}

export const unknownOperation = (key: string) => reason("operation_unknown", `there is no work under ${key}`);

export type Deny = (...reasons: Reason[]) => RefusalAnswer;

/** Decides a request about an operation that the caller can see. `deny` receipts a refusal of it. */
export function about<A>(
  draft: Draft,
  { kind, key, caller }: { kind: string; key: string; caller: Caller },
  decide: (operation: Operation, deny: Deny) => A,
): A | RefusalAnswer {
  const operation = draft.get("operation", key);
  const isVisible = operation !== undefined && maySee(operation, caller);
  const deny: Deny = (...reasons) => ({
    ...refuse(draft, { kind, actor: caller.name, subject: isVisible ? operation : { key } }, ...reasons),
    ...(isVisible && stillKept(operation)),
  });
  return isVisible ? decide(operation, deny) : deny(unknownOperation(key));
}
