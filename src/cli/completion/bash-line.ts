// Bash cuts words at "=" and ":", keeps their quotes, and inserts a reply as it is. So its line is parsed here,
// with nothing expanded, and each reply is quoted for the place where it will stand.
import { commandsIn } from "../../integrations/shell-words.ts";

type Quote = "" | "'" | '"';

const CLOSED = /\\[\s\S]|'[^']*'|"(?:[^"\\]|\\[\s\S])*"|(['"])[\s\S]*/g;
/** Marks the cursor, so that a word that has not been begun is still a word. */
const CURSOR = "\0";

const openQuoteIn = (line: string) => ([...line.matchAll(CLOSED)].at(-1)?.[1] ?? "") as Quote;

/** The words after the program's name. The last is the one at the cursor. */
export function wordsUpTo(line: string): string[] {
  const words = commandsIn(line + CURSOR + openQuoteIn(line)).at(-1)?.words ?? [];
  if (!words.at(-1)?.endsWith(CURSOR)) return [];
  const program = words.findIndex((word) => !/^\w+=/.test(word));
  return words.slice(program + 1).map((word) => word.replace(CURSOR, ""));
}

function quoted(text: string, within: Quote): string {
  // Bash closes the quote itself, unless the reply ends in one.
  const closed = (reply: string) => (reply.endsWith(within) ? reply + within : reply);
  if (within === "'") return closed(text.replaceAll("'", String.raw`'\''`));
  if (within === '"') return closed(text.replace(/[$`"\\]/g, "\\$&").replaceAll("!", String.raw`"\!"`));
  return text.replace(/[^\w@%+=:,./\u0080-\uffff-]/g, "\\$&");
}

/** `replaced` is the end of the line, in whose place bash will put a reply. */
export function repliesFor(line: string, replaced: string, values: string[]): string[] {
  if (!line.endsWith(replaced)) return [];
  const kept = line.slice(0, line.length - replaced.length);
  const [begun = "", stays = ""] = [wordsUpTo(line).at(-1), wordsUpTo(kept).at(-1)];
  return values
    .filter((value) => value.startsWith(begun))
    .map((value) => quoted(value.slice(stays.length), openQuoteIn(kept)));
}
