// What a tool gave, in MCP's form, as far as it is kept or passed on.
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { canonical } from "../../protocol/canonical.ts";
import { isObject, type JsonObject } from "../../protocol/values.ts";
import type { Redact } from "../redact.ts";

/** Of one answer, and of what a command prints. */
export const LONGEST_ANSWER_BYTES = 4 * 2 ** 20;
/** A little under what the ledger keeps of an effect's output. */
const LONGEST_KEPT = 65_000;
const PAUSE_MS = 2;

export interface ToolResult extends JsonObject {
  content: unknown[];
  structuredContent?: unknown;
  isError?: true | undefined;
}

export const textPart = (text: string) => ({ type: "text", text });

export const textIn = ({ content }: ToolResult) =>
  content.flatMap((part) => (isObject(part) && typeof part.text === "string" ? part.text : [])).join("\n");

/** The end of what a tool said, for a reason's message. */
export const inOneLine = (text: string, longest: number) =>
  text
    .trim()
    .slice(-longest)
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean)
    .join(" / ")
    .toWellFormed();

/** A result that is too long for the ledger keeps the start and the end of its text, and says so. */
export function shortened(result: ToolResult): ToolResult {
  const fits = (each: ToolResult) => canonical(each).length <= LONGEST_KEPT;
  const whole = [result, { content: result.content }].find(fits);
  if (whole) return whole;
  const text = textIn(result);
  for (let half = LONGEST_KEPT / 2 - 200; ; half = Math.floor(half * 0.7)) {
    const ends = text.length > 2 * half ? `${text.slice(0, half)}\n[…]\n${text.slice(-half)}` : text;
    const note =
      "[The result was too long to keep whole. Only text is kept, and at most its start and its end.]";
    const cut = { content: [textPart(ends.toWellFormed()), textPart(note)] };
    if (fits(cut)) return cut;
  }
}

/** A program that prints without end is slowed down, and costs the broker no more than it keeps. */
export class Tail {
  readonly done: Promise<void>;
  #pieces: Buffer[] = [];
  #bytes = 0;
  #isCut = false;

  constructor(stream: Readable, keptBytes: number) {
    const read = async () => {
      for await (const piece of stream) {
        this.#pieces.push(piece);
        this.#bytes += piece.length;
        while (this.#bytes - (this.#pieces[0]?.length ?? 0) >= keptBytes) {
          this.#bytes -= this.#pieces.shift()?.length ?? 0;
          this.#isCut = true;
        }
        await sleep(PAUSE_MS);
      }
    };
    this.done = read().catch(() => {});
  }

  /** A secret that the cut went through could not be recognised, so what follows the cut is dropped too. */
  text(redact: Redact): string {
    const text = redact(Buffer.concat(this.#pieces).toString());
    return this.#isCut ? `[…]${text.slice(8192).toWellFormed()}` : text;
  }
}
