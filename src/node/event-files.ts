import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { type Collected, type CollectorOptions, EventCollector } from "../lifecycle/collector.ts";
import { WaybillError } from "../protocol/errors.ts";
import { causeOf } from "./files.ts";

/** Classifies event files and exported receipts together. `-` is standard input. */
export async function classifyEventFiles(
  files: readonly string[],
  options: CollectorOptions,
): Promise<Collected> {
  const collector = new EventCollector(options);
  for (const file of new Set(files)) {
    let number = 0;
    try {
      const input = file === "-" ? process.stdin : createReadStream(file);
      for await (const line of createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY }))
        collector.add(line, file, ++number);
    } catch (cause) {
      throw new WaybillError("file_unreadable", `cannot read the events ${file}: ${causeOf(cause)}`, {
        cause,
      });
    }
  }
  return collector.result();
}
