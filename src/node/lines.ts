import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { WaybillError } from "../protocol/errors.ts";
import { savedWrongly } from "../protocol/line-faults.ts";
import { causeOf } from "./files.ts";

export const MAX_LINE_BYTES = 8 * 2 ** 20;
const READ_BYTES = 2 ** 16;
const LINE_FEED = 0x0a;

/** A file's path, `-` for standard input, or the bytes themselves. */
export type LineSource = string | AsyncIterable<Uint8Array>;

export interface TextLine {
  /** Counts from 1, blank lines included, as an editor does. */
  number: number;
  text: string;
}

/** Whole lines, not yet decoded, so that they are cheap to hand to another thread. */
export interface LineBlock {
  firstLine: number;
  bytes: Uint8Array;
}

/** A line that cannot be read as text. Every line before it has been delivered. */
export class LineError extends WaybillError {
  readonly line: number;
  readonly fault: string;

  constructor(what: string, line: number, fault: string) {
    super("line_unreadable", `cannot read line ${line} of ${what}: ${fault}`);
    this.line = line;
    this.fault = fault;
  }
}

/** The lines that are not blank, in batches. `what` names the file's role in an error, such as "the events". */
export async function* readLines(source: LineSource, what: string): AsyncGenerator<TextLine[]> {
  for await (const block of readBlocks(source, what)) yield linesOf(block);
}

/** Trimming takes a carriage return and a byte order mark with it. */
export function linesOf({ firstLine, bytes }: LineBlock): TextLine[] {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    .toString()
    .split("\n")
    .map((text, index) => ({ number: firstLine + index, text: text.trim() }))
    .filter(({ text }) => text !== "");
}

export async function* readBlocks(
  source: LineSource,
  what: string,
  readBytes?: number,
): AsyncGenerator<LineBlock> {
  let firstLine = 1;
  for await (const bytes of wholeLines(chunksOf(source, what, readBytes))) {
    const isText = isUtf8(bytes);
    let line = firstLine;
    for (let start = 0; start < bytes.length; line++) {
      const end = bytes.indexOf(LINE_FEED, start) + 1 || bytes.length;
      const isTooLong = end - start > MAX_LINE_BYTES;
      if (isTooLong || !(isText || isUtf8(bytes.subarray(start, end)))) {
        yield { firstLine, bytes: bytes.subarray(0, start) };
        const fault = isTooLong ? `it is over ${MAX_LINE_BYTES / 2 ** 20} MiB long` : "it is not UTF-8 text";
        throw new LineError(what, line, savedWrongly(bytes.toString("utf8", start, end)) ?? fault);
      }
      start = end;
    }
    yield { firstLine, bytes };
    firstLine = line;
  }
}

/** Cuts at line feeds, and gives up on a line as soon as it passes the limit. */
async function* wholeLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf(LINE_FEED) + 1;
    if (end > 0) {
      yield Buffer.concat([...held, chunk.subarray(0, end)]);
      held = [];
      heldBytes = 0;
    }
    held.push(chunk.subarray(end));
    heldBytes += chunk.length - end;
    if (heldBytes > MAX_LINE_BYTES) break;
  }
  if (heldBytes > 0) yield Buffer.concat(held);
}

export async function* chunksOf(
  source: LineSource,
  what: string,
  readBytes = READ_BYTES,
): AsyncGenerator<Uint8Array> {
  if (typeof source !== "string") return yield* source;
  try {
    yield* source === "-" ? process.stdin : createReadStream(source, { highWaterMark: readBytes });
  } catch (cause) {
    throw new WaybillError("file_unreadable", `cannot read ${what} ${source}: ${causeOf(cause)}`, { cause });
  }
}
