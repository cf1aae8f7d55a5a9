// A patch as the page draws it: its hunks, the unchanged lines between them, and the marks within each line.
import { type ChangeData, type HunkData, type HunkTokens, markEdits, tokenize } from "react-diff-view";
import { type Token, tokenizerFor } from "../../../src/client/syntax.ts";

/** Colouring, and marking the changed words, take time with the size of a patch and the length of a line. */
const MARKED_UP_TO = { characters: 40_000, line: 1000 };
/** Either can split such a character in two. */
const BEYOND_16_BITS = /[\u{10000}-\u{10ffff}]/u;

const oldLineOf = (change: ChangeData) =>
  change.type === "normal" ? change.oldLineNumber : change.lineNumber;
export const newLineOf = (change: ChangeData) =>
  change.type === "normal" ? change.newLineNumber : change.lineNumber;

function nodeOf(token: Token): object {
  if (typeof token === "string") return { type: "text", value: token };
  return { type: "syntax", kind: token.type, children: [token.content].flat().map(nodeOf) };
}

function colouringOf(path: string) {
  const tokenizer = tokenizerFor(path);
  const refractor = { highlight: (text: string) => tokenizer?.(text).map(nodeOf) } as never;
  return tokenizer ? { highlight: true as const, refractor, language: path } : {};
}

/** As if the hunk were a whole file, so that a comment which it leaves open colours no other. */
function tokensOfHunk(hunk: HunkData, path: string): HunkTokens {
  const last = { old: 0, new: 0 };
  const changes = hunk.changes.map((change) =>
    change.type === "normal"
      ? { ...change, oldLineNumber: ++last.old, newLineNumber: ++last.new }
      : { ...change, lineNumber: change.type === "insert" ? ++last.new : ++last.old },
  );
  const alone = [{ ...hunk, oldStart: 1, newStart: 1, changes }];
  return tokenize(alone, { ...colouringOf(path), enhancers: [markEdits(alone)] });
}

export function tokensOf(hunks: HunkData[], path: string): HunkTokens {
  const tokens: HunkTokens = { old: [], new: [] };
  let room = MARKED_UP_TO.characters;
  for (const hunk of hunks) {
    const lines = hunk.changes.map(({ content }) => content);
    room -= lines.join("\n").length;
    const isPlain =
      room < 0 || lines.some((line) => line.length > MARKED_UP_TO.line || BEYOND_16_BITS.test(line));
    const marked = isPlain ? undefined : tokensOfHunk(hunk, path);
    for (const [side, absent, lineOf] of [
      ["old", "insert", oldLineOf],
      ["new", "delete", newLineOf],
    ] as const) {
      for (const [index, change] of hunk.changes.filter(({ type }) => type !== absent).entries())
        tokens[side][lineOf(change) - 1] = marked?.[side][index] ?? [{ type: "text", value: change.content }];
    }
  }
  return tokens;
}

/** The unchanged lines before a hunk, or after the last. They are numbered as in the new file. */
export interface Gap {
  /** The hunk that follows, if any. */
  next: HunkData | undefined;
  /** Those that have been asked for, at its start and at its end. */
  shown: [HunkData[], HunkData[]];
  /** Infinite while the file's length is not known. */
  hidden: number;
}

function unchanged(lines: string[], from: number, count: number, toOld: number): HunkData[] {
  const changes = lines.slice(from - 1, from - 1 + count).map((content, index) => ({
    type: "normal" as const,
    isNormal: true as const,
    content,
    oldLineNumber: from + index + toOld,
    newLineNumber: from + index,
  }));
  const range = { oldStart: from + toOld, newStart: from, oldLines: count, newLines: count };
  return count > 0 ? [{ ...range, content: `unchanged from ${from}`, changes }] : [];
}

/** `opened` says, for each gap, how many of `lines` to show beside each hunk that it touches. */
export function gapsOf(
  hunks: HunkData[],
  lines: string[] | undefined,
  opened: Record<number, number>,
): Gap[] {
  let [from, toOld] = [1, 0];
  return [...hunks, undefined].map((next, index) => {
    const count = (absent: string) => next?.changes.filter(({ type }) => type !== absent).length ?? 0;
    const end = next?.newStart ?? (lines?.length ?? Infinity) + 1;
    const size = Math.max(end - from, 0);
    const wanted = lines ? (opened[index] ?? 0) : 0;
    const atStart = index > 0 || !next ? Math.min(wanted, size) : 0;
    const atEnd = next ? Math.min(wanted, size - atStart) : 0;
    const shown: Gap["shown"] = [
      unchanged(lines ?? [], from, atStart, toOld),
      unchanged(lines ?? [], end - atEnd, atEnd, toOld),
    ];
    from = end + count("delete");
    toOld += count("insert") - count("delete");
    return { next, shown, hidden: size - atStart - atEnd };
  });
}
