import { formatJson } from "../protocol/canonical.ts";
import { say } from "./output.ts";

/** JSON escapes only the first 32 controls, and a terminal also obeys these. */
const LEFT_RAW = /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** Somebody's data as indented JSON that keeps its big numbers and is inert in a terminal. */
export function sayJson(value: unknown): void {
  say(formatJson(value).replace(LEFT_RAW, (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, "0")}`));
}
