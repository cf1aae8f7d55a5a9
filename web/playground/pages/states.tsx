import { type DragEvent, useDeferredValue, useMemo, useState } from "react";
import type { Status } from "../../../src/api/views.ts";
import { STATES } from "../../../src/api/vocabulary.ts";
import { type Collected, classifyTexts } from "../../../src/lifecycle/collector.ts";
import { messageOf } from "../../../src/protocol/errors.ts";
import { formatTime, MINUTE } from "../../../src/protocol/time.ts";
import { Code, counted, Hint, sentence, spoken, Text } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";
import { Action } from "../parts/controls.tsx";
import { Editor } from "../parts/editor.tsx";
import events from "./events.ndjson?raw";

const MAX_MIB = 16;
const MAX_EDITED = 200_000;
const MAX_ROWS = 200;
const MAX_PROBLEMS = 10;
const REACH_MINUTES = 60;

const SAMPLE = { name: "events.ndjson", text: events, at: Date.UTC(2027, 0, 1, 12), minutes: 0 };

export function StatesPage() {
  const [source, setSource] = useState(SAMPLE);
  const [failure, setFailure] = useState<string>();
  const settled = useDeferredValue(source);
  const collected = useMemo(() => {
    const now = settled.at + settled.minutes * MINUTE;
    // As in `waybill status`, events count even if their clock is ahead, unless a time is asked for.
    return classifyTexts({ file: settled.text }, { now, until: settled.minutes === 0 ? undefined : now });
  }, [settled]);

  function show(next: typeof SAMPLE) {
    setSource(next);
    setFailure(undefined);
  }

  async function open(file: File | undefined) {
    if (!file) return;
    try {
      if (file.size > MAX_MIB * 2 ** 20)
        throw new Error(`it is over ${MAX_MIB} MiB. Use waybill status FILE.`);
      show({ name: file.name, text: await file.text(), at: Date.now(), minutes: 0 });
    } catch (error) {
      setFailure(`Cannot read ${file.name}: ${messageOf(error)}`);
    }
  }

  function drop(event: DragEvent) {
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    open(event.dataTransfer.files[0]);
  }

  const time = `${formatTime(source.at + source.minutes * MINUTE)
    .slice(0, 16)
    .replace("T", " ")} UTC`;
  return (
    <section
      className="stack"
      aria-label="States"
      onDragOver={(event) => event.preventDefault()}
      onDrop={drop}
    >
      <div className="split wide-start">
        <div className="stack">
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
        <div className="stack">
          <label className="drop">
            <input
              className="visually-hidden"
              type="file"
              onChange={({ target }) =>
                open(target.files?.[0]).then(() => {
                  // So that the same file can be chosen again once it has grown.
                  target.value = "";
                })
              }
            />
            <strong>Drop an NDJSON file here, or choose one</strong>
            <span className="muted">Your agents' events, or exported receipts</span>
          </label>
          {failure && (
            <p className="notice" data-tone="bad" role="alert">
              <Text>{failure}</Text>
            </p>
          )}
          <div className="card pane unwrapped">
            <div className="bar">
              <Code>{source.name}</Code>
              <Action onClick={() => show(SAMPLE)} isOff={source === SAMPLE}>
                Back to the sample
              </Action>
            </div>
            {source.text.length > MAX_EDITED ? (
              <p className="bar muted">This file is too long to edit here.</p>
            ) : (
              <Editor
                label="Events"
                value={source.text}
                onChange={(text) => setSource({ ...source, text })}
              />
            )}
          </div>
        </div>
      </div>
    </section>
  );
}

function Problems({ problems }: Collected) {
  if (problems.length === 0) return null;
  return (
    <div className="notice" data-tone="bad" role="alert">
      <strong>{counted(problems.length, "line")} could not be read, so these states may be wrong.</strong>
      <ul className="reasons">
        {problems.slice(0, MAX_PROBLEMS).map(({ line, message }) => (
          <li key={line}>
            Line {line}: <Text>{message}</Text>
          </li>
        ))}
      </ul>
    </div>
  );
}

function Operations({ operations, unchecked }: Collected) {
  if (operations.length === 0)
    return (
      <p className="card bar muted">
        No operations as of this time. Move the clock forward, or add an event.
      </p>
    );
  const counts = Map.groupBy(operations, ({ state }) => state);
  return (
    <div className="card">
      <p className="bar counts" role="status">
        <strong>{counted(operations.length, "operation")}</strong>
        <span className="muted">
          {STATES.flatMap((state) =>
            counts.has(state) ? `${counts.get(state)?.length} ${spoken(state)}` : [],
          ).join(", ")}
        </span>
      </p>
      <ul className="rows operations" aria-label="Operations">
        {operations.slice(0, MAX_ROWS).map((status) => (
          <Operation key={status.operation_id} {...status} />
        ))}
      </ul>
      {operations.length > MAX_ROWS && (
        <p className="bar muted">These are the first {MAX_ROWS}, with what needs a person on top.</p>
      )}
      {unchecked.includes("signatures") && (
        <p className="bar muted">The receipts' signatures were not checked here.</p>
      )}
    </div>
  );
}

function Operation({ operation_id, state, summary, response }: Status) {
  return (
    <li data-tone={STATE_TONES[state]}>
      <span className="badge">{spoken(state)}</span>
      <div>
        <p>
          <strong>
            <Text>{operation_id}</Text>
          </strong>{" "}
          <Text>{sentence(summary)}</Text>
        </p>
        {STATE_TONES[state] !== "plain" && state !== "verified" && (
          <p className="muted">
            <Hint id={operation_id}>{response}</Hint>
          </p>
        )}
      </div>
    </li>
  );
}
