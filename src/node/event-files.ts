import { type Collected, type CollectorOptions, EventCollector } from "../lifecycle/collector.ts";
import { EventText, eventDecoder } from "../lifecycle/event-text.ts";
import { chunksOf } from "./lines.ts";

/** Classifies event files and exported receipts together. `-` is standard input. */
export async function classifyEventFiles(
  files: readonly string[],
  options: CollectorOptions,
): Promise<Collected> {
  const collector = new EventCollector(options);
  for (const file of new Set(files)) {
    const [text, decoder] = [new EventText(collector, file), eventDecoder()];
    for await (const chunk of chunksOf(file, "the events")) {
      if (!text.write(decoder.decode(chunk, { stream: true }))) break;
    }
    text.write(decoder.decode());
    text.endLine();
  }
  return collector.result();
}
