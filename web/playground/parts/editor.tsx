import { useEffect, useRef } from "react";

/** Longer text is edited without colours. */
const MAX_COLOURED = 30_000;
const STRING = /("(?:[^"\\]|\\.)*(?:":?|\\?$))/;

interface Props {
  label: string;
  value: string;
  onChange(value: string): void;
  /** Lines that hold this are marked, and the first is scrolled to. */
  mark?: string | undefined;
}

function coloured(line: string) {
  return line.split(STRING).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <span key={index} className={part.endsWith(":") ? "name" : "value"}>
        {part}
      </span>
    ),
  );
}

/** A plain text area, laid over a coloured copy of its text. */
export function Editor({ label, value, onChange, mark }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const line = mark ? frame.current?.querySelector<HTMLElement>(".marked") : undefined;
    frame.current?.scrollTo(0, line ? line.offsetTop - frame.current.clientHeight / 3 : 0);
  }, [mark]);

  const isColoured = value.length <= MAX_COLOURED;
  return (
    <div className="editor" ref={frame} data-coloured={isColoured}>
      {isColoured && (
        <pre aria-hidden="true">
          {value.split(/\r?\n/).map((line, index) => (
            <span key={index} className={mark && line.includes(mark) ? "line marked" : "line"}>
              {coloured(line)}
              {"\n"}
            </span>
          ))}
        </pre>
      )}
      <textarea
        aria-label={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        spellCheck={false}
        autoCapitalize="off"
        autoCorrect="off"
      />
    </div>
  );
}
