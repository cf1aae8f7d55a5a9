import type { Status } from "../../../src/api/views.ts";
import { type OperationState, STATES } from "../../../src/api/vocabulary.ts";
import type { Collected } from "../../../src/lifecycle/collector.ts";
import { problemsHeading, runsOf } from "../../../src/lifecycle/problems.ts";
import { counted, sentence, spoken, Text } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";

const MAX_ROWS = 200;
const MAX_PROBLEMS = 10;

/** A broker's own advice names commands, which can do nothing for work that is only in a file. */
// biome-ignore format: a table reads best with a row to a line
const ADVICE: Partial<Record<OperationState, string>> = {
  uncertain: "The records do not show what really happened. Find that out before anything is tried again.",
  failed_outcome: "Ask for the result, or check it again. Do not repeat the task, since part of it may have been done.",
  stuck: "The agent has gone quiet. Make sure that it has stopped before you give the task to another.",
  orphaned: "See whether the agent is running. Send the task again only if doing it twice would do no harm.",
  waiting: "It stays here until it gets what it waits for. Waiting does not count as being stuck.",
};

export function Counts({ operations, problems }: Collected) {
  const byState = Map.groupBy(operations, ({ state }) => state);
  const counts = STATES.flatMap((state) =>
    byState.has(state) ? `${byState.get(state)?.length}\u00a0${spoken(state)}` : [],
  );
  return (
    <p className="notice verdict counts" role="status" data-tone={problems.length > 0 ? "bad" : "info"}>
      <strong>{operations.length === 0 ? "No tasks" : counted(operations.length, "task")}</strong>{" "}
      {operations.length > 0 && `${counts.join(", ")}. `}
      {problems.length > 0
        ? `${problemsHeading(problems)}.`
        : operations.length === 0 &&
          "Nothing had happened by this time. Move the clock forward, or add an event."}
    </p>
  );
}

export function Problems({ problems }: Collected) {
  const runs = runsOf(problems);
  if (runs.length === 0) return null;
  return (
    <div className="notice" data-tone="bad" role="alert">
      <ul className="reasons">
        {runs.slice(0, MAX_PROBLEMS).map(({ file, line, lastLine, message }) => (
          <li key={`${line} ${file}`}>
            <Text>{`${lastLine > line ? `Lines ${line} to ${lastLine}` : `Line ${line}`} of ${file}: ${message}.`}</Text>
          </li>
        ))}
      </ul>
      {runs.length > MAX_PROBLEMS && (
        <p>
          There are more problems than these. <code>waybill status --json</code> lists them all.
        </p>
      )}
    </div>
  );
}

export function Operations({ operations, unchecked }: Collected) {
  if (operations.length === 0) return null;
  return (
    <div className="card">
      <ul className="rows operations" aria-label="Tasks">
        {operations.slice(0, MAX_ROWS).map((status) => (
          <Operation key={status.operation_id} {...status} />
        ))}
      </ul>
      {operations.length > MAX_ROWS && (
        <p className="bar muted">
          Only the first {MAX_ROWS} tasks are shown. Those that need a person come first.
        </p>
      )}
      {unchecked.includes("signatures") && (
        <p className="bar muted">
          <span>
            This page did not check the receipts' signatures. <code>waybill receipts verify</code> checks
            them.
          </span>
        </p>
      )}
    </div>
  );
}

function Operation({ operation_id, state, summary }: Status) {
  return (
    <li data-tone={STATE_TONES[state]}>
      <span className="badge">{spoken(state)}</span>
      <div>
        <p>
          <strong>
            <Text>{operation_id}</Text>
          </strong>{" "}
          <Text>{sentence(summary).replace(/[.?!]?$/, (end) => end || ".")}</Text>
        </p>
        {ADVICE[state] && <p className="muted">{ADVICE[state]}</p>}
      </div>
    </li>
  );
}
