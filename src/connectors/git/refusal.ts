import { messageOf } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { type ReasonCode, reason } from "../../protocol/reasons.ts";
import { MINUTE } from "../../protocol/time.ts";
import { EffectRefusal } from "../connector.ts";

const MAX_MESSAGE_CHARACTERS = 1_500;

/** Messages quote git and the upstream, so they are made short, inert and one line long. */
export function oneLine(text: string): string {
  const line = printable(text.replace(/\s+/g, " ").trim());
  if (line.length <= MAX_MESSAGE_CHARACTERS) return line;
  const half = MAX_MESSAGE_CHARACTERS / 2;
  return `${line.slice(0, half)} ... ${line.slice(-half)}`.toWellFormed();
}

export function refuse(code: ReasonCode, message: string, retryAfterMs?: number): EffectRefusal {
  return new EffectRefusal(reason(code, oneLine(message)), retryAfterMs);
}

export const tookTooLong = (work: string, limitMs: number) =>
  refuse(
    "time_limit_exceeded",
    `${work} took over ${limitMs / MINUTE} minutes on this push, which is the limit`,
  );

/** An error that has no code yet takes this one. */
export function toRefusal(error: unknown, code: ReasonCode = "git_failed"): EffectRefusal {
  return error instanceof EffectRefusal ? error : refuse(code, messageOf(error));
}

export function rethrowAsRefusal(error: unknown): never {
  throw toRefusal(error);
}
