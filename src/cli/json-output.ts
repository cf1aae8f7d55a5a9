import { formatJson } from "../protocol/canonical.ts";
import { say } from "./output.ts";

/** Somebody's data as indented JSON that keeps its big numbers and is inert in a terminal. */
export function sayJson(value: unknown): void {
  say(formatJson(value));
}
