import type { CallDescription } from "../api/review.ts";
import { printable, printableLines } from "../protocol/printable.ts";
import { shellWord } from "../wall/paths.ts";

const LONGEST_INLINE = 100;

/** Not trimmed, since white space at its end is sent too. */
const block = (text: string) => printableLines(text).replace(/^/gm, "    | ");

function describeArgument({ name, value, is_text }: CallDescription["arguments"][number]): string {
  const label = `  ${printable(name)}:`;
  if (!is_text) return `${label} ${value}`;
  return value.length > LONGEST_INLINE || /[\n"]/.test(value)
    ? `${label}\n${block(value)}`
    : `${label} "${printable(value)}"`;
}

export const describeCall = ({ about, arguments: values, command }: CallDescription): string[] => [
  ...(about.trim() ? [`  It describes itself so:\n${block(about.trim())}`] : []),
  ...(values.length > 0 ? values.map(describeArgument) : ["  It has no arguments."]),
  ...(command ? [`  It runs, with no shell: ${printable(command.map(shellWord).join(" "))}`] : []),
];
