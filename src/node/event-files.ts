import { createReadStream } from "node:fs";
import { type Collected, type CollectorOptions, EventCollector } from "../lifecycle/collector.ts";
import { WaybillError } from "../protocol/errors.ts";
import { causeOf } from "./files.ts";
import { LineError, readLines } from "./lines.ts";

/** Classifies event files and exported receipts together. `-` is standard input. */
export async function classifyEventFiles(
  files: readonly string[],
  options: CollectorOptions,
): Promise<Collected> {
  const collector = new EventCollector(options);
  for (const file of new Set(files)) {
    try {
      for await (const lines of readLines(asUtf8(file), "the events")) {
        for (const { text, number } of lines) collector.add(text, file, number);
      }
    } catch (cause) {
      if (!(cause instanceof LineError)) {
        throw new WaybillError("file_unreadable", `cannot read the events ${file}: ${causeOf(cause)}`, {
          cause,
        });
      }
      collector.addProblem({
        file,
        line: cause.line,
        message: `${cause.fault}, so the file is read no further`,
      });
    }
  }
  return collector.result();
}

/** The line reader stops at bytes that are not UTF-8, and a write torn inside a character must cost one line only. */
async function* asUtf8(file: string): AsyncGenerator<Uint8Array> {
  const stream = file === "-" ? process.stdin : createReadStream(file, { highWaterMark: 2 ** 18 });
  for await (const text of stream.setEncoding("utf8")) yield Buffer.from(text);
}
