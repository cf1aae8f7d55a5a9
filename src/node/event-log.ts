import { randomUUID } from "node:crypto";
import { closeSync, existsSync, fdatasyncSync, fstatSync, openSync, readSync, writeSync } from "node:fs";
import * as z from "zod/mini";
import { EVENTS, MAX_REASON_LENGTH } from "../api/vocabulary.ts";
import type { LifecycleEvent } from "../lifecycle/chained.ts";
import { namesNothing } from "../lifecycle/history.ts";
import { WaybillError } from "../protocol/errors.ts";
import { keySchema } from "../protocol/scalars.ts";
import { parseWith } from "../protocol/schema.ts";
import { formatTime } from "../protocol/time.ts";
import { classifyEventFiles } from "./event-files.ts";
import { causeOf, writeDurably } from "./files.ts";

export type NewEvent = Omit<LifecycleEvent, "time">;

const text = (limit: number) =>
  z.string().check(z.regex(new RegExp(`^.{1,${limit}}$`, "su"), `expected 1 to ${limit} characters`));

/** Strict and bounded, so that no prompt, payload or credential rides along. */
const newEventSchema = z
  .strictObject({
    operation_id: keySchema,
    handoff_id: text(256),
    event: z.enum(EVENTS),
    actor: z.optional(text(256)),
    expected_artifact: z.optional(text(1024)),
    trace_id: z.optional(text(256)),
    reason: z.optional(text(MAX_REASON_LENGTH)),
  })
  .check(z.refine((event) => !namesNothing(event), "waiting needs a reason that names what it waits for"));

/** An event file that any number of processes on one host may append to. */
export class EventLog {
  readonly path: string;
  #lastMicroseconds = 0;

  constructor(path: string) {
    this.path = path;
  }

  /** Returns the event as it was written, once it is on disk. */
  append(event: NewEvent): LifecycleEvent {
    const fail = (fault: string) => new WaybillError("event_invalid", `the event is invalid: ${fault}`);
    const fields = parseWith(newEventSchema, event, fail);
    const written = { time: this.#nextTime(), ...fields };
    createIfAbsent(this.path);
    try {
      appendLine(this.path, JSON.stringify(written));
    } catch (cause) {
      throw new WaybillError("file_unwritable", `cannot append to ${this.path}: ${causeOf(cause)}`, {
        cause,
      });
    }
    return written;
  }

  /** Readers order by time alone, so one writer's times must rise even within a millisecond. */
  #nextTime(): string {
    const time = Math.max(Date.now() * 1000, this.#lastMicroseconds + 1);
    this.#lastMicroseconds = time;
    return formatTime(Math.floor(time / 1000)).replace("Z", `${String(time % 1000).padStart(3, "0")}Z`);
  }
}

/** With no `handoff_id`, `delegated` starts a new attempt and any other event goes to the one delegated last. */
export async function reportToFile(
  path: string,
  event: Omit<NewEvent, "handoff_id"> & { handoff_id?: string | undefined },
): Promise<LifecycleEvent> {
  const handoffId =
    event.handoff_id ??
    (event.event === "delegated" ? randomUUID() : await lastAttempt(path, event.operation_id));
  return new EventLog(path).append({ ...event, handoff_id: handoffId });
}

async function lastAttempt(path: string, key: string): Promise<string> {
  const { operations } = await classifyEventFiles([path], { now: Date.now() });
  const status = operations.find(({ operation_id }) => operation_id === key);
  if (status) return status.handoff_id;
  throw new WaybillError("not_delegated", `${path} has no operation ${key}; report it as delegated first`);
}

function createIfAbsent(path: string): void {
  try {
    if (!existsSync(path)) writeDurably(path, "", { mode: 0o666 });
  } catch (error) {
    // Another writer may have been first.
    if (!existsSync(path)) throw error;
  }
}

/** One write under O_APPEND, which a local file system does not interleave with another's. */
function appendLine(path: string, line: string): void {
  const file = openSync(path, "a+");
  try {
    const bytes = Buffer.from(`${endsInTornLine(file) ? "\n" : ""}${line}\n`);
    if (writeSync(file, bytes) < bytes.length) throw new Error("only part of the line was written");
    fdatasyncSync(file);
  } finally {
    closeSync(file);
  }
}

function endsInTornLine(file: number): boolean {
  const { size } = fstatSync(file);
  const last = Buffer.alloc(1);
  return size > 0 && readSync(file, last, 0, 1, size - 1) === 1 && last.toString() !== "\n";
}
