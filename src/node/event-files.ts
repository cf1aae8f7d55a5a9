import { type Collected, type CollectorOptions, EventCollector } from "../lifecycle/collector.ts";
import { LineError, readLines } from "./lines.ts";

/** Classifies event files and exported receipts together. `-` is standard input. */
export async function classifyEventFiles(
  files: readonly string[],
  options: CollectorOptions,
): Promise<Collected> {
  const collector = new EventCollector(options);
  for (const file of new Set(files)) {
    try {
      // A write that was torn inside a character must cost one line only.
      for await (const lines of readLines(file, "the events", { replacesBadBytes: true })) {
        for (const { text, number } of lines) collector.add(text, file, number);
      }
    } catch (cause) {
      if (!(cause instanceof LineError)) throw cause;
      collector.addProblem({
        file,
        line: cause.line,
        message: `${cause.fault}, so the file is read no further`,
      });
    }
  }
  return collector.result();
}
