// Who is told what, and when. An alert begins with a receipt, and counts only for as long as the work still waits.
import type { Alert, AlertEffect, AlertRound } from "../../api/notify.ts";
import type { Pins } from "../../api/views.ts";
import { TROUBLED_STATES } from "../../api/vocabulary.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import { CAUSES } from "../../lifecycle/causes.ts";
import { classify } from "../../lifecycle/classify.ts";
import { distinct, type JsonObject } from "../../protocol/values.ts";
import type { Channel } from "../core/channel.ts";
import { type Effect, type Operation, principalOf, stagesToReview } from "../core/operation.ts";
import type { Hold } from "../core/records.ts";

type AlertReceipt = BrokerReceipt & { of?: string };

export interface Timing {
  remindAfterMs: number;
  /** A burst has ended once nothing new has come for this long. */
  gatherMs: number;
}

export interface AlertFacts {
  /** The person whose channel it is. */
  person: string;
  operators: string[];
  hold: Hold | undefined;
  /** The receipt's work as it is now, and its receipts before this one, newest first. */
  operation: Operation | undefined;
  earlier: AlertReceipt[];
  /** What people call the place that an effect's pins name. */
  placeOf(effect: Effect): string | undefined;
}

const asksForApproval = ({ decision, reasons }: AlertReceipt) =>
  decision === "staged" &&
  reasons.some(({ code }) => code === "approval_missing" || code === "quorum_not_met");

const isTrouble = ({ status, decision, kind, events }: AlertReceipt) =>
  (status && TROUBLED_STATES.includes(status.state)) ||
  decision === "escalated" ||
  (kind === "effect" && events?.some(({ reason }) => reason?.startsWith("operator:")));

/** Most receipts can be passed over on this alone, without reading their work. */
export const mayBeginAlert = (receipt: AlertReceipt) =>
  receipt.kind === "hold" ||
  receipt.decision === "asked" ||
  asksForApproval(receipt) ||
  Boolean(isTrouble(receipt) || receipt.events?.some(({ event }) => event === "completed"));

const numberIn = (value: unknown) => (typeof value === "number" ? value : undefined);
const listIn = (value: unknown) => (Array.isArray(value) ? value.map(String) : []);
const refIn = ({ tag, branch, tool }: Pins) => tag ?? branch ?? tool;

function summaryOf(effect: Effect & { observed?: JsonObject }, facts: AlertFacts): AlertEffect {
  const { type, pins, observed = {} } = effect;
  const size = {
    commits: numberIn(observed.commits),
    files: numberIn(observed.path_count) ?? listIn(observed.paths).length,
    added: numberIn(observed.lines_added),
    deleted: numberIn(observed.lines_deleted),
  };
  return { type, place: facts.placeOf(effect), ref: refIn(pins), size, flags: listIn(observed.flags) };
}

const approversOf = ({ awaits = "" }: { awaits?: string | undefined }) =>
  awaits.slice("approval:".length).split(",").filter(Boolean);

/** A repeated push, and each approval towards a quorum, record the same stage again. */
function stagedBy(receipt: AlertReceipt, operation: Operation, { earlier }: AlertFacts) {
  const { fingerprint } = receipt.effect ?? {};
  const stage = stagesToReview(operation).find((each) => each.fingerprint === fingerprint);
  const asksForStage = (each: AlertReceipt | undefined) =>
    stage && each && asksForApproval(each) && Date.parse(each.time) >= Math.trunc(stage.since);
  const before = earlier.find(({ kind, effect }) => kind === "effect" && effect?.fingerprint === fingerprint);
  return asksForStage(receipt) && !asksForStage(before) ? stage : undefined;
}

function askedBy(
  receipt: AlertReceipt,
  { question }: Operation,
  { earlier }: AlertFacts,
): string | undefined {
  const asksIt = (each: AlertReceipt | undefined) =>
    question && each?.decision === "asked" && each.of === question.to && each.seq >= (question.id ?? 0);
  const before = earlier.find(({ decision }) => decision === "asked");
  return asksIt(receipt) && !asksIt(before) ? question?.to : undefined;
}

function troubleIn(receipt: AlertReceipt, operation: Operation, { operators }: AlertFacts) {
  const { status, history, recovery, stages } = operation;
  const time = Date.parse(receipt.time);
  if (!isTrouble(receipt) || time < Math.trunc(status.since)) return undefined;
  const everybody = distinct([principalOf(operation), ...operators]);
  if (receipt.decision === "escalated")
    return recovery?.escalated ? { for: everybody, cause: "recovery has reached its limit" } : undefined;
  if (stages?.some(({ awaits }) => awaits?.startsWith("operator:")))
    return { for: operators, cause: "an effect keeps failing, and is not tried again" };
  if (receipt.status?.state !== status.state || !TROUBLED_STATES.includes(status.state)) return undefined;
  const { cause } = classify(history, time);
  const isSenders = cause === "expired" || cause === "dependency_cancelled";
  return { for: isSenders ? [principalOf(operation)] : everybody, cause: CAUSES[cause].meaning };
}

/** What began to wait with this receipt, and still does. */
export function alertsOf(receipt: AlertReceipt, facts: AlertFacts): Alert[] {
  const { operation, hold, operators } = facts;
  const start = { receipt: receipt.seq, since: Date.parse(receipt.time) };
  if (hold?.receipt === receipt.seq)
    return [{ ...start, need: "hold", for: operators, by: hold.by, effects: [] }];
  if (!operation) return [];

  const { key, to: by, stages, intent, executed, review } = operation;
  const latest = intent ?? stages?.[0] ?? executed?.at(-1);
  const about = { ...start, key, by, effects: latest ? [summaryOf(latest, facts)] : [] };
  const alerts: Alert[] = [];
  const stage = stagedBy(receipt, operation, facts);
  if (stage) {
    const effects = stagesToReview(operation).map((each) => summaryOf(each, facts));
    alerts.push({ ...about, need: "review", for: approversOf(stage), effects });
  }
  if (review?.completion === receipt.seq)
    alerts.push({ ...about, need: "review", for: [principalOf(operation)], effects: [] });
  const asked = askedBy(receipt, operation, facts);
  if (asked !== undefined) alerts.push({ ...about, need: "question", for: [asked] });
  const trouble = troubleIn(receipt, operation, facts);
  return trouble ? [...alerts, { ...about, need: "trouble", ...trouble }] : alerts;
}

/** An operator who could act from the start has had their reminder, and gets no third message. */
export function isToldIn(round: AlertRound, alert: Alert, { person, operators }: AlertFacts): boolean {
  const canAct = alert.for.includes(person);
  return round === "operator" ? operators.includes(person) && !canAct : canAct;
}

export const delayOf = (round: AlertRound, { remindAfterMs }: Timing) =>
  ({ first: 0, reminder: 1, operator: 2 })[round] * remindAfterMs;

/** A burst is waited out, but not for more than this many `gatherMs`. Messages are as far apart. */
const LONGEST_GATHERING = 5;

/** When to send what fell due between these two times. A time that lies ahead was stored before the clock was set back. */
export function sendingTime(
  { lastSentAt = 0, failing }: Channel,
  due: { first: number; last: number },
  now: number,
  { gatherMs }: Timing,
): number {
  const longest = LONGEST_GATHERING * gatherMs;
  return Math.max(
    Math.min(due.last + gatherMs, due.first + longest),
    lastSentAt > now ? 0 : lastSentAt + longest,
    retryTime(failing, now),
  );
}

export const retryTime = (failing: Channel["failing"], now: number) =>
  failing && failing.at <= now ? failing.at + failing.pauseMs : 0;
