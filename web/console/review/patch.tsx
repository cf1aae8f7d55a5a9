import { type ReactElement, type ReactNode, useMemo, useState } from "react";
import {
  type ChangeData,
  Decoration,
  Diff,
  getChangeKey,
  Hunk,
  type HunkData,
  parseDiff,
  type TokenNode,
} from "react-diff-view";
import { LONGEST_QUOTE } from "../../../src/api/line-comments.ts";
import { counted, Text, visible } from "../../shared/text.tsx";
import { CommentBox, isAt, type Place, useCommentDrafts } from "./comments.tsx";
import { gapsOf, newLineOf, tokensOf } from "./hunks.ts";
import { useSubject } from "./view.ts";

function drawToken({ type, kind, value, children }: TokenNode, index: number): ReactNode {
  return (
    <span key={index} className={type === "edit" ? "diff-code-edit" : undefined} data-syntax={kind}>
      {children ? children.map(drawToken) : <Text>{value}</Text>}
    </span>
  );
}

function parse(text: string, isSplit: boolean) {
  if (text === "") return { hunks: [], oldEndingNewLine: true, newEndingNewLine: true };
  // The text may stop inside a hunk's heading, which the parser cannot read.
  const whole = text.replace(/\n@[^\n]*$/, "");
  const [file] = parseDiff(
    `diff --git a/file b/file\n--- a/file\n+++ b/file\n${whole}\n`,
    isSplit ? { nearbySequences: "zip" } : {},
  );
  if (!file) throw new Error("a patch could not be read, so the review is not shown");
  return file;
}

/** The unchanged lines of a file, where they can be had. */
export interface Context {
  lines: string[] | undefined;
  opened: Record<number, number> | undefined;
  /** Whether the patch is drawn to its end, so that all after it is unchanged. */
  isWhole: boolean;
  open(gap: number): void;
}

interface Props {
  id: string;
  path: string;
  /** Unified hunks, as the broker's git wrote them. */
  text: string;
  isSplit: boolean;
  context: Context | undefined;
}

export function Patch({ id, path, text, isSplit, context }: Props) {
  const { lines, opened } = context ?? {};
  const { gaps, hunks, tokens, oldEndingNewLine, newEndingNewLine } = useMemo(() => {
    const file = parse(text, isSplit);
    const gaps = gapsOf(file.hunks, lines, opened ?? {});
    const hunks = gaps.flatMap(({ shown, next }) => [...shown.flat(), ...(next ? [next] : [])]);
    return { ...file, gaps, hunks, tokens: tokensOf(hunks, path) };
  }, [text, isSplit, lines, opened, path]);

  const [drafts, setDrafts] = useCommentDrafts(id);
  const takesComments = useSubject().landed === undefined;
  const [latest, setLatest] = useState<Place>();
  const [isPicking, setPicking] = useState(false);
  const changes = hunks.flatMap((hunk) => hunk.changes);
  const placeOf = (change: ChangeData): Place => ({
    path,
    line: newLineOf(change),
    removed: change.type === "delete" || undefined,
    quote: change.content.trim().slice(0, LONGEST_QUOTE).toWellFormed(),
  });
  function commentOn(change: ChangeData | null | undefined) {
    if (!change) return;
    const place = placeOf(change);
    setLatest(place);
    setPicking(false);
    if (!drafts.some((each) => isAt(each, place))) setDrafts([...drafts, { ...place, text: "" }]);
  }
  const widgets: Record<string, ReactNode> = {};
  for (const comment of drafts.filter((each) => takesComments && each.path === path)) {
    const change = changes.find((each) => isAt(placeOf(each), comment));
    const takeFocus = latest !== undefined && isAt(latest, comment);
    if (change) widgets[getChangeKey(change)] = <CommentBox {...{ id, comment, takeFocus }} />;
  }

  const draw = (hunk: HunkData) => <Hunk key={hunk.content} hunk={hunk} />;
  const rows = gaps.flatMap(({ next, shown: [atStart, atEnd], hidden }, index): ReactElement[] => {
    const mayOpen = context && hidden > 0 && (next || context.isWhole);
    const isHeaded = next && (hidden > 0 || !context);
    const between = (mayOpen || isHeaded) && (
      <Decoration key={`gap ${index}`}>
        <span>
          {mayOpen && (
            <button type="button" className="link" onClick={() => context.open(index)}>
              {hidden < Infinity ? `Expand ${counted(hidden, "unchanged line")}` : "Expand the lines below"}
            </button>
          )}{" "}
          <span className={mayOpen ? "on-wide" : undefined}>
            <Text>{next?.content}</Text>
          </span>
        </span>
      </Decoration>
    );
    return [
      ...atStart.map(draw),
      ...(between ? [between] : []),
      ...atEnd.map(draw),
      ...(next ? [draw(next)] : []),
    ];
  });
  return (
    <>
      <Diff
        viewType={isSplit ? "split" : "unified"}
        diffType="modify"
        hunks={hunks}
        tokens={tokens}
        widgets={widgets}
        gutterEvents={takesComments ? { onClick: ({ change }) => commentOn(change) } : {}}
        className={takesComments ? "" : "settled"}
        renderToken={(token, _, index) => drawToken(token, index)}
      >
        {() => rows}
      </Diff>
      {!(oldEndingNewLine && newEndingNewLine) && (
        <p className="ending muted">
          No line feed at the end of{" "}
          {oldEndingNewLine ? "the new file" : newEndingNewLine ? "the old file" : "the file"}
        </p>
      )}
      {takesComments && changes.length > 0 && (
        <form
          className="ending heading"
          onSubmit={(event) => {
            event.preventDefault();
            if (isPicking) commentOn(changes[Number(new FormData(event.currentTarget).get("line"))]);
            else setPicking(true);
          }}
        >
          {isPicking && (
            // biome-ignore lint/a11y/noAutofocus: the button beside it has just opened it
            <select name="line" aria-label="Line" autoFocus>
              {changes.map((change, index) => (
                <option key={getChangeKey(change)} value={index}>
                  {visible(
                    `${newLineOf(change)} ${{ insert: "+", delete: "−", normal: "" }[change.type]} ${placeOf(change).quote}`,
                  )}
                </option>
              ))}
            </select>
          )}
          <button type="submit" className="link">
            {isPicking ? "Comment on it" : "Comment on a line…"}
          </button>
        </form>
      )}
    </>
  );
}
