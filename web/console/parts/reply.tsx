import { useState } from "react";

interface Props {
  label: string;
  action: string;
  isBusy: boolean;
  takeFocus?: boolean;
  onSend(text: string): void;
}

/** Words for the agent. They stay in the box if the broker does not take them. */
export function Reply({ label, action, isBusy, takeFocus = false, onSend }: Props) {
  const [text, setText] = useState("");
  return (
    <form
      className="stack reply"
      onSubmit={(event) => {
        event.preventDefault();
        onSend(text);
      }}
    >
      <label>
        {label}
        <textarea
          required
          // biome-ignore lint/a11y/noAutofocus: only where a button has just opened the form
          autoFocus={takeFocus}
          rows={3}
          maxLength={16_384}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      </label>
      <button type="submit" className="primary" disabled={isBusy}>
        {action}
      </button>
    </form>
  );
}
