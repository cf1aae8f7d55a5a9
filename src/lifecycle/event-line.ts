import * as z from "zod/mini";
import { EVENTS } from "../api/vocabulary.ts";
import { savedWrongly } from "../protocol/line-faults.ts";
import { lifecycleLimitsSchema } from "../protocol/policy.ts";
import { keySchema } from "../protocol/scalars.ts";
import { parseTime, SECOND } from "../protocol/time.ts";
import { isAbsent, isBlank, isObject, isText, type JsonObject } from "../protocol/values.ts";
import type { Conditions, TimedEvent } from "./history.ts";

/** What a receipt says about its operation. */
export interface ChainEntry {
  seq: number;
  time: number;
  events: TimedEvent[];
  conditions: Conditions | undefined;
}

export type EventLine =
  | { kind: "event"; operation: string; event: TimedEvent }
  | { kind: "receipt"; operation: string; entry: ChainEntry }
  | { kind: "bad"; message: string }
  | { kind: "nothing" | "other_receipt" };

/** Not an Error: a file may hold a million bad lines, and a stack trace for each is slow. */
class Fault {
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

/** One line of an event file or of an exported chain. Messages name the field, and never repeat the line. */
export function readLine(text: string): EventLine {
  // This takes a byte order mark too, which joined files have in their middle.
  const json = text.trim();
  // A file in UTF-16 ends in half of its last line feed, which is no line of its own.
  if (json === "" || json === "\0") return { kind: "nothing" };
  try {
    const record = parseRecord(json);
    if (record.seq !== undefined && record.sig !== undefined) return readReceipt(record);
    // The first line of one operation's export only vouches for the receipts that follow it.
    if (record.type === "extract" && record.sig !== undefined) return { kind: "other_receipt" };
    if (record.event === "heartbeat") return { kind: "nothing" };
    const operation = readKey(record.operation_id, "operation_id");
    const event = readEvent(record, readTime(record.time ?? record.ts ?? record.timestamp));
    return { kind: "event", operation, event };
  } catch (error) {
    if (error instanceof Fault) return { kind: "bad", message: error.message };
    throw error;
  }
}

function parseRecord(json: string): JsonObject {
  if (/^\[\s*(\{|$)/.test(json))
    throw new Fault("it is not a JSON object but a list; write one event to a line, as jq -c '.[]' does");
  if (!json.startsWith("{"))
    throw new Fault(savedWrongly(json) ?? "it is not a JSON object; write one event to a line, in UTF-8");
  try {
    return JSON.parse(json);
  } catch {
    throw new Fault(
      savedWrongly(json) ?? "it is not valid JSON: it may be cut short, or have more after its one object",
    );
  }
}

function readEvent(record: JsonObject, time: number): TimedEvent {
  const event = EVENTS.find((name) => name === record.event);
  if (!event) throw new Fault(`event: expected one of ${EVENTS.join(", ")}`);
  return {
    event,
    time,
    handoff_id: readId(record.handoff_id, "handoff_id"),
    actor: readText(record.actor, "actor"),
    reason: readText(record.reason, "reason"),
    expected_artifact: readText(record.expected_artifact, "expected_artifact"),
    trace_id: readText(record.trace_id, "trace_id"),
  };
}

function readText(value: unknown, field: string): string | undefined {
  if (isText(value)) return value;
  if (isBlank(value)) return undefined;
  if (Number.isSafeInteger(value)) return String(value);
  throw new Fault(`${field}: expected text`);
}

function readId(value: unknown, field: string): string {
  const id = readText(value, field);
  if (id === undefined) throw new Fault(`${field}: it is missing`);
  // Two ids that differ only in bytes that could not be decoded would pass for one.
  if (id.includes("\ufffd")) throw new Fault(`${field}: it is not UTF-8 text; save the file as UTF-8`);
  return id;
}

function readKey(value: unknown, field: string): string {
  const key = readId(value, field);
  if (key.length <= 200 || keySchema.safeParse(key).success) return key;
  throw new Fault(`${field}: expected at most 200 characters`);
}

function readTime(value: unknown): number {
  const time = typeof value === "number" ? epochTime(value) : parseTime(value);
  if (time !== undefined) return time;
  if (isAbsent(value)) throw new Fault("it has no time, ts or timestamp");
  if (parseTime(value, { assumeUtc: true }) !== undefined) {
    throw new Fault("its time has no offset, so it could be in any zone; end it with Z or such as +02:00");
  }
  throw new Fault("its time is not such as 2027-01-04T09:00:00Z, nor Unix seconds or milliseconds");
}

/** Between 2001 and 2286, the number of digits tells seconds from milliseconds. */
function epochTime(value: number): number | undefined {
  return [value * SECOND, value].find((time) => time >= 1e12 && time < 1e13);
}

const conditionsSchema = z.object({
  limits: z.exactOptional(lifecycleLimitsSchema),
  expires_at: z.exactOptional(z.number()),
  effect_unknown_from: z.exactOptional(z.nullable(z.number())),
  no_later_than: z.exactOptional(z.number()),
  evidence_unreachable: z.exactOptional(z.boolean()),
  queued_behind_others: z.exactOptional(z.nullable(z.string())),
  dependency_cancelled: z.exactOptional(z.nullable(z.string())),
});

function readReceipt(receipt: JsonObject): EventLine {
  if (isAbsent(receipt.events) && isAbsent(receipt.conditions)) return { kind: "other_receipt" };
  const { seq, handoff } = receipt;
  if (typeof seq !== "number" || !Number.isSafeInteger(seq)) throw new Fault("seq: expected a whole number");
  const key = isObject(handoff) ? handoff.idempotency_key : undefined;
  const operation = readKey(key, "handoff.idempotency_key");
  const time = readTime(receipt.time);
  const records = receipt.events ?? [];
  if (!Array.isArray(records) || !records.every(isObject))
    throw new Fault("events: expected a list of events");
  const parsed = isAbsent(receipt.conditions) ? undefined : conditionsSchema.safeParse(receipt.conditions);
  if (parsed?.success === false) throw new Fault("conditions: they are not as a broker writes them");
  const events = records.map((record) => readEvent(record, time));
  return { kind: "receipt", operation, entry: { seq, time, events, conditions: parsed?.data } };
}
