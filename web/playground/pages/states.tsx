import { useDeferredValue, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import events from "../../../examples/events.ndjson?raw";
import { classifyTexts } from "../../../src/lifecycle/collector.ts";
import { messageOf } from "../../../src/protocol/errors.ts";
import { formatTime, MINUTE } from "../../../src/protocol/time.ts";
import { Text } from "../../shared/text.tsx";
import { type EventFile, openEventFiles } from "../engine/event-files.ts";
import { Action, Choices } from "../parts/controls.tsx";
import { Editor } from "../parts/editor.tsx";
import { Counts, Operations, Problems } from "../parts/operations.tsx";

const MAX_EDITED = 200_000;
const REACH_MINUTES = 60;

interface Source {
  files: EventFile[];
  /** The time at the middle of the slider, and how far it has been moved. */
  at: number;
  minutes: number;
}

const SAMPLE: Source = {
  files: [{ name: "events.ndjson", text: events }],
  at: Date.UTC(2027, 0, 1, 12),
  minutes: 0,
};

function classified({ files, at, minutes }: Source) {
  const now = at + minutes * MINUTE;
  const texts = Object.fromEntries(files.map(({ name, text }) => [name, text]));
  // As in `waybill status`, events count even if their clock is ahead, unless a time is asked for.
  return classifyTexts(texts, { now, until: minutes === 0 ? undefined : now });
}

/** Takes files that are dropped anywhere on the page, which the browser would otherwise open in its place. */
function useDroppedFiles(onFiles: (files: File[]) => void) {
  const drop = useEffectEvent((event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") onFiles([...event.dataTransfer.files]);
  });
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "drop"] as const)
      addEventListener(type, drop, { signal: listening.signal });
    return () => listening.abort();
  }, []);
}

export function StatesPage() {
  const [source, setSource] = useState(SAMPLE);
  const [chosen, setChosen] = useState<string>();
  const [failure, setFailure] = useState<string>();
  const latestChoice = useRef(0);
  const settled = useDeferredValue(source);
  const collected = useMemo(() => classified(settled), [settled]);
  const file = source.files.find(({ name }) => name === chosen) ?? source.files[0];

  function show(next: Source) {
    latestChoice.current++;
    setSource(next);
    setFailure(undefined);
  }

  async function open(files: File[]) {
    if (files.length === 0) return;
    const choice = ++latestChoice.current;
    try {
      const opened = await openEventFiles(files);
      if (choice === latestChoice.current) show({ files: opened, at: Date.now(), minutes: 0 });
    } catch (error) {
      if (choice === latestChoice.current) setFailure(messageOf(error));
    }
  }
  useDroppedFiles(open);

  const edit = (text: string) =>
    setSource({ ...source, files: source.files.map((each) => (each === file ? { ...each, text } : each)) });
  const time = `${formatTime(source.at + source.minutes * MINUTE)
    .slice(0, 16)
    .replace("T", " ")} UTC`;
  return (
    <section className="split wide-start judged" aria-label="States">
      <Counts {...collected} />
      <div className="stack findings">
        <label className="card bar clock">
          <span>
            Move the clock <strong>{time}</strong>
          </span>
          <input
            type="range"
            min={-REACH_MINUTES}
            max={REACH_MINUTES}
            value={source.minutes}
            aria-valuetext={time}
            onChange={(event) => setSource({ ...source, minutes: event.target.valueAsNumber })}
          />
        </label>
        <Problems {...collected} />
        <Operations {...collected} />
      </div>
      <div className="stack subject">
        <label className="drop">
          <input
            className="visually-hidden"
            type="file"
            multiple
            onChange={({ target }) =>
              open([...(target.files ?? [])]).then(() => {
                // So that the same file can be chosen again once it has grown.
                target.value = "";
              })
            }
          />
          <strong>Drop files here, or choose them</strong>
          <span className="muted">Use your agents' event files, or receipts exported from a broker.</span>
        </label>
        {failure && (
          <p className="notice" data-tone="bad" role="alert">
            <Text>{failure}</Text>
          </p>
        )}
        <div className="card pane unwrapped">
          <Choices
            label="File to edit"
            look="tabs"
            names={source.files.map(({ name }) => name)}
            chosen={file?.name}
            onChoose={setChosen}
          />
          {file && file.text.length <= MAX_EDITED ? (
            <Editor key={file.name} label="Events" value={file.text} onChange={edit} />
          ) : (
            <p className="bar muted">This file is too long to edit here.</p>
          )}
          <div className="bar">
            <p className="muted">Each line is one event. Try deleting one.</p>
            <Action onClick={() => show(SAMPLE)} isOff={source === SAMPLE}>
              Back to the example
            </Action>
          </div>
        </div>
      </div>
    </section>
  );
}
