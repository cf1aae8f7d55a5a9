import { isBlank, type LineComment, LONGEST_PROSE, placeOf } from "../../../src/api/line-comments.ts";
import { Code, Text } from "../../shared/text.tsx";
import { useDraft } from "../drafts.ts";

export type Place = Omit<LineComment, "text">;

export const isAt = (a: Place, b: Place) =>
  a.path === b.path && a.line === b.line && a.removed === b.removed && a.quote === b.quote;

/** Those that have been opened, of which some may still be blank. */
export function useCommentDrafts(id: string) {
  const [drafts = [], setDrafts] = useDraft<LineComment[]>(`comments ${id}`);
  return [drafts, setDrafts] as const;
}

/** Those that go with a denial. */
export function useComments(id: string) {
  const [drafts, setDrafts] = useCommentDrafts(id);
  return [drafts.filter(({ text }) => !isBlank(text)), setDrafts] as const;
}

interface BoxProps {
  id: string;
  comment: LineComment;
  takeFocus: boolean;
}

export function CommentBox({ id, comment, takeFocus }: BoxProps) {
  const [drafts, setDrafts] = useCommentDrafts(id);
  const write = (text: string) =>
    setDrafts(drafts.map((each) => (isAt(each, comment) ? { ...each, text } : each)));
  return (
    <div className="comment stack">
      <label>
        {`Comment on ${comment.removed ? "removed " : ""}line ${comment.line}`}
        <textarea
          // biome-ignore lint/a11y/noAutofocus: only where a click has just opened the box
          autoFocus={takeFocus}
          rows={2}
          maxLength={LONGEST_PROSE}
          value={comment.text}
          onChange={({ target }) => write(target.value)}
        />
      </label>
      <button type="button" onClick={() => setDrafts(drafts.filter((each) => !isAt(each, comment)))}>
        Remove
      </button>
    </div>
  );
}

/** All that will be sent, since a later push may have taken a comment's line away. */
export function CommentList({ id }: { id: string }) {
  const [comments, setComments] = useComments(id);
  if (comments.length === 0) return null;
  return (
    <ul className="plain" aria-label="Your comments">
      {comments.map((comment) => (
        <li key={`${placeOf(comment)} ${comment.quote}`}>
          <Code>{placeOf(comment)}</Code> <Text>{comment.text}</Text>{" "}
          <button
            type="button"
            className="link"
            onClick={() => setComments(comments.filter((each) => each !== comment))}
          >
            Remove
          </button>
        </li>
      ))}
    </ul>
  );
}
