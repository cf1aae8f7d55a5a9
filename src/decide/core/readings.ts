// What each person has read of the work and asked of it, so that their next review can say what has changed since.
// No rule that allows an effect reads any of this.
import type { Pins } from "../../api/views.ts";
import { DAY } from "../../protocol/time.ts";
import { type Draft, rule } from "./draft.ts";
import { isOpen, type Operation, type Reading, type Stage } from "./operation.ts";
import { dropUpload } from "./stages.ts";

const KEPT = { ms: 7 * DAY, bytes: 32 * 2 ** 20, denials: 3 };

const lastLanding = ({ executed }: Operation) => executed?.at(-1)?.receipt ?? 0;

/** What was read or asked before the latest landing is history. */
const current = <T extends { landing: number }>(operation: Operation, all: T[] = []) =>
  all.filter(({ landing }) => landing === lastLanding(operation));

export const denialsOf = (operation: Operation) => current(operation, operation.denials);

/** The earlier version to compare a stage with. One that this person decided on counts before one that they only opened. */
export function lastLookAt(operation: Operation, stage: Stage, person: string): Reading | undefined {
  const earlier = current(operation, operation.readings).filter(
    ({ by, line, payload }) => by === person && line === stage.move?.line && payload.id !== stage.payload.id,
  );
  return earlier.findLast(({ verdict }) => verdict) ?? earlier.at(-1);
}

const readingOf = ({ readings }: Operation, { payload }: Stage, person: string) =>
  readings?.find((each) => each.by === person && each.payload.id === payload.id);

/** Only the versions of something that moves on, such as a branch, can be compared. */
export const isUnread = (operation: Operation, stage: Stage, person: string) =>
  stage.move !== undefined && !readingOf(operation, stage, person)?.wasOpened;

/** Each person keeps two: this one, and the one that it is compared with. */
function withReading(
  draft: Draft,
  operation: Operation,
  stage: Stage,
  by: string,
  news: Pick<Reading, "wasOpened" | "verdict">,
): Operation {
  const { move, pins, payload } = stage;
  if (!move) return operation;
  const all = operation.readings ?? [];
  const reading = { by, line: move.line, pins, payload, at: draft.now, landing: lastLanding(operation) };
  const readings = [
    ...current(operation, all).filter(
      (each) => each.by !== by || each.line !== move.line || each === lastLookAt(operation, stage, by),
    ),
    { ...readingOf(operation, stage, by), ...reading, ...news },
  ];
  for (const { payload, isKept } of all)
    if (isKept && !readings.some((each) => each.payload.id === payload.id)) dropUpload(draft, payload.id);
  return { ...operation, readings };
}

export const noteReading = rule((draft, read: { key: string; by: string; payloadId: string }) => {
  const operation = draft.get("operation", read.key);
  const stage = operation?.stages?.find(({ payload }) => payload.id === read.payloadId);
  if (operation && stage)
    draft.put("operation", read.key, withReading(draft, operation, stage, read.by, { wasOpened: true }));
});

/** Before a stage goes without landing: if somebody has read it, its payload stays for a while, as an upload does. */
export function keptForReaders(draft: Draft, operation: Operation, action?: string): Operation {
  let { readings } = operation;
  for (const { payload, fingerprint, ...stage } of operation.stages ?? []) {
    if (!readings || (action ?? stage.action) !== stage.action || payload.bytes > KEPT.bytes) continue;
    const approvers = operation.approvals?.flatMap(({ reviewed, approval }) =>
      reviewed === fingerprint ? approval.approver : [],
    );
    readings = readings.map((reading) => {
      if (reading.payload.id !== payload.id) return reading;
      draft.put("upload", payload.id, { chunks: payload.chunks, expiresAt: draft.now + KEPT.ms });
      const verdict = reading.verdict ?? (approvers?.includes(reading.by) ? "approved" : undefined);
      return { ...reading, verdict, isKept: true };
    });
  }
  return readings ? { ...operation, readings } : operation;
}

export function withDenial(draft: Draft, operation: Operation, by: string, text: string): Operation {
  const denial = { by, text, at: draft.now, landing: lastLanding(operation) };
  let denied: Operation = { ...operation, denials: [...denialsOf(operation), denial].slice(-KEPT.denials) };
  for (const stage of operation.stages ?? [])
    denied = withReading(draft, denied, stage, by, { verdict: "sent_back" });
  return keptForReaders(draft, denied);
}

/** Whether the terms that a review gave for signing still name something that waits, or is on its way. */
export function isStillOpen(operation: Operation, read: { action: string; params: Pins }): boolean {
  const { stages = [], intent, doubts = [], review, terms } = operation;
  const { completion, packet_sha256 = terms?.packetSha256 } = read.params;
  const isRead = ({ action, pins }: Pick<Stage, "action" | "pins">) =>
    action === read.action && Object.entries(pins).every(([name, pin]) => read.params[name] === pin);
  return (
    packet_sha256 === terms?.packetSha256 &&
    ([...stages, ...doubts, ...(intent ? [intent] : [])].some(isRead) ||
      (review !== undefined && completion === String(review.completion)))
  );
}

/** Once something has landed, or the work has ended, there is nothing left to compare with. */
export function withoutOldReadings(draft: Draft, operation: Operation): Operation {
  const { readings, denials } = operation;
  if (!readings && !denials) return operation;
  const isCurrent = ({ landing }: { landing: number }) =>
    isOpen(operation) && landing === lastLanding(operation);
  for (const reading of readings ?? [])
    if (reading.isKept && !isCurrent(reading)) dropUpload(draft, reading.payload.id);
  const left = <T extends { landing: number }>(all: T[] = []) =>
    all.some(isCurrent) ? all.filter(isCurrent) : undefined;
  return { ...operation, readings: left(readings), denials: left(denials) };
}
