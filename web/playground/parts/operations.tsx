import type { Status } from "../../../src/api/views.ts";
import { type OperationState, STATES } from "../../../src/api/vocabulary.ts";
import type { Collected } from "../../../src/lifecycle/collector.ts";
import { problemsHeading, runsOf } from "../../../src/lifecycle/problems.ts";
import { counted, Hint, sentence, spoken, Text } from "../../shared/text.tsx";
import { STATE_TONES } from "../../shared/tones.ts";

const MAX_ROWS = 200;
const MAX_PROBLEMS = 10;

/** Each follows a number, whether that is one or many. */
const COUNTED_AS: Record<OperationState, string> = {
  uncertain: "uncertain",
  failed_outcome: "with a failed outcome",
  stuck: "stuck",
  orphaned: "never picked up",
  waiting: "waiting",
  working: "in progress",
  queued: "queued",
  verified: "verified",
  closed: "closed",
};

export function Counts({ operations, problems }: Collected) {
  const byState = Map.groupBy(operations, ({ state }) => state);
  const counts = STATES.flatMap((state) =>
    byState.has(state) ? `${byState.get(state)?.length} ${COUNTED_AS[state]}` : [],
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

function Operation({ operation_id, state, summary, response }: Status) {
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
        {STATE_TONES[state] !== "plain" && state !== "verified" && (
          <p className="muted">
            <Hint id={operation_id}>{response}</Hint>
          </p>
        )}
      </div>
    </li>
  );
}
