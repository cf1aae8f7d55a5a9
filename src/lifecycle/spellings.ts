import type { TimedEvent } from "./history.ts";

/** The fields that are compared between an operation's events, so that a second spelling changes its state. */
const COMPARED = ["handoff_id", "actor", "expected_artifact"] as const;
const BEYOND_ASCII = /[\u0080-\uffff]/;

interface Place {
  file: string;
  line: number;
  isReceipt?: boolean;
}

function formOf(text: string): string {
  return ["NFC", "NFD"].find((form) => text.normalize(form) === text) ?? "a mixed form";
}

/**
 * Notices names that look the same and are not, as when "é" is one character on one host and two on another.
 * They are reported and not merged, because a broker keeps such keys apart.
 */
export class Spellings {
  readonly #seen = new Map<string, { first: string; place: Place; all: Set<string> }>();

  /** What is wrong, the first time that the event spells a name in a new way. */
  faultIn(operation: string, event: TimedEvent, place: Place): string | undefined {
    let fault = this.faultInKey(operation, place);
    for (const field of COMPARED) {
      const found = this.#note(field, operation, event[field], place);
      fault ??= found;
    }
    return fault;
  }

  faultInKey(operation: string, place: Place): string | undefined {
    return this.#note("operation_id", "", operation, place);
  }

  #note(field: string, within: string, text: string | undefined, place: Place): string | undefined {
    if (text === undefined || !BEYOND_ASCII.test(text)) return undefined;
    const key = JSON.stringify([field, within, text.normalize()]);
    const seen = this.#seen.get(key);
    if (!seen) this.#seen.set(key, { first: text, place, all: new Set([text]) });
    if (!seen || seen.all.has(text)) return undefined;
    // What a broker has recorded as two operations is two, and nobody could mend it.
    if (seen.place.isReceipt && place.isReceipt) return undefined;
    seen.all.add(text);
    return (
      `${field}: it looks the same as on line ${seen.place.line} of ${seen.place.file}, but is written with other ` +
      `Unicode characters (${formOf(text)} here, ${formOf(seen.first)} there), so the two count as different; ` +
      "write it the same way everywhere"
    );
  }
}
