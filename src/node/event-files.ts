import { StringDecoder } from "node:string_decoder";
import { type Collected, type CollectorOptions, EventCollector } from "../lifecycle/collector.ts";
import { EventText } from "../lifecycle/event-text.ts";
import { chunksOf } from "./lines.ts";

/** Classifies event files and exported receipts together. `-` is standard input. */
export async function classifyEventFiles(
  files: readonly string[],
  options: CollectorOptions,
): Promise<Collected> {
  const collector = new EventCollector(options);
  for (const file of new Set(files)) {
    const text = new EventText(collector, file);
    // Bytes that are not UTF-8 become U+FFFD, so a write that was torn inside a character costs one line only.
    const decoder = new StringDecoder();
    for await (const chunk of chunksOf(file, "the events")) {
      if (!text.write(decoder.write(chunk))) break;
    }
    text.write(decoder.end());
    text.endLine();
  }
  return collector.result();
}
