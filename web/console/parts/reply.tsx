import { type KeyboardEvent, type ReactNode, useState } from "react";
import { isBlank, LONGEST_PROSE } from "../../../src/api/line-comments.ts";
import { useDraft } from "../drafts.ts";

interface Props {
  /** The name of its draft, which the sender drops once the broker has taken it. */
  draft: string;
  label: string;
  action: string;
  isDisabled: boolean;
  mayBeBlank?: boolean;
  takeFocus?: boolean;
  onSend(text: string): void;
  /** Further buttons. */
  children?: ReactNode;
}

export function submitOnControlEnter({
  key,
  ctrlKey,
  metaKey,
  currentTarget,
}: KeyboardEvent<HTMLTextAreaElement>) {
  if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
}

/** Words for the agent. */
export function Reply({ draft, label, action, isDisabled, mayBeBlank, takeFocus, onSend, children }: Props) {
  const [text = "", setText] = useDraft<string>(draft);
  const [wasTried, setTried] = useState(false);
  const lacksWords = isBlank(text) && !mayBeBlank;
  return (
    <form
      className="stack reply"
      onSubmit={(event) => {
        event.preventDefault();
        setTried(true);
        if (!lacksWords && !isDisabled) onSend(text);
      }}
    >
      <label>
        {label}
        <textarea
          // biome-ignore lint/a11y/noAutofocus: only where a button has just opened the form
          autoFocus={takeFocus}
          rows={3}
          maxLength={LONGEST_PROSE}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={submitOnControlEnter}
        />
      </label>
      {wasTried && lacksWords && (
        <p role="alert">Write something first: the agent has only your words to go on.</p>
      )}
      <div className="heading">
        <button type="submit" className="primary" disabled={isDisabled}>
          {action}
        </button>
        {children}
      </div>
    </form>
  );
}
