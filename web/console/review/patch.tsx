import type { ReactNode } from "react";
import {
  Decoration,
  Diff,
  Hunk,
  type HunkData,
  type HunkTokens,
  markEdits,
  parseDiff,
  type TokenNode,
  tokenize,
} from "react-diff-view";
import { Text } from "../../shared/text.tsx";

/** Marking the changed words takes time with the size of the patch, and with the number of its last line. */
const MARKED_UP_TO = { characters: 20_000, line: 20_000 };
/** The word diff can split such a character in two. */
const BEYOND_16_BITS = /[\u{10000}-\u{10ffff}]/u;

function wholeLines(hunks: HunkData[]): HunkTokens {
  const tokens: HunkTokens = { old: [], new: [] };
  for (const change of hunks.flatMap(({ changes }) => changes)) {
    const line = [{ type: "text", value: change.content }];
    if (change.type !== "insert")
      tokens.old[(change.type === "normal" ? change.oldLineNumber : change.lineNumber) - 1] = line;
    if (change.type !== "delete")
      tokens.new[(change.type === "normal" ? change.newLineNumber : change.lineNumber) - 1] = line;
  }
  return tokens;
}

function tokensOf(text: string, hunks: HunkData[]): HunkTokens {
  const isSmall =
    text.length <= MARKED_UP_TO.characters &&
    hunks.every(({ oldStart, newStart }) => Math.max(oldStart, newStart) <= MARKED_UP_TO.line);
  return isSmall && !BEYOND_16_BITS.test(text)
    ? tokenize(hunks, { enhancers: [markEdits(hunks)] })
    : wholeLines(hunks);
}

function drawToken({ type, value, children }: TokenNode, index: number): ReactNode {
  return (
    <span key={index} className={type === "edit" ? "diff-code-edit" : undefined}>
      {children ? children.map(drawToken) : <Text>{value}</Text>}
    </span>
  );
}

/** Unified hunks, as the broker's git wrote them. */
export function Patch({ text }: { text: string }) {
  // The text may stop inside a hunk's heading, which the parser cannot read.
  const whole = text.replace(/\n@[^\n]*$/, "");
  const [file] = parseDiff(`diff --git a/file b/file\n--- a/file\n+++ b/file\n${whole}\n`);
  if (!file) throw new Error("a patch could not be read, so the review is not shown");
  const { hunks, oldEndingNewLine, newEndingNewLine } = file;
  return (
    <>
      <Diff
        viewType="unified"
        diffType="modify"
        hunks={hunks}
        tokens={tokensOf(whole, hunks)}
        renderToken={(token, _, index) => drawToken(token, index)}
      >
        {() =>
          hunks.flatMap((hunk) => [
            <Decoration key={`above ${hunk.content}`}>
              <Text>{hunk.content}</Text>
            </Decoration>,
            <Hunk key={hunk.content} hunk={hunk} />,
          ])
        }
      </Diff>
      {!(oldEndingNewLine && newEndingNewLine) && (
        <p className="ending muted">
          No line feed at the end of{" "}
          {oldEndingNewLine ? "the new file" : newEndingNewLine ? "the old file" : "the file"}
        </p>
      )}
    </>
  );
}
