import { classifyTexts } from "../../src/lifecycle/collector.ts";

export const START = Date.parse("2027-03-01T12:00:00Z");
export const at = (seconds) => START + Math.round(seconds * 1000);
export const timeAt = (seconds) => new Date(at(seconds)).toISOString();

const ACTORS = {
  delegated: "owner",
  cancelled: "owner",
  resolved: "operator",
  outcome_verified: "reviewer",
  outcome_failed: "reviewer",
};

/** "0 delegated, 9 accepted actor=other handoff_id=b" as events: seconds, name, and fields that differ. */
export function story(text, operation = "job") {
  return text.split(", ").map((step) => {
    const [seconds, event, ...fields] = step.split(" ");
    return {
      time: timeAt(Number(seconds)),
      operation_id: operation,
      handoff_id: "a",
      event,
      actor: ACTORS[event] ?? "builder",
      ...Object.fromEntries(fields.map((field) => field.split("="))),
    };
  });
}

export const ndjson = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

export function collect(text, seconds, options = {}) {
  return classifyTexts({ "events.ndjson": text }, { now: at(seconds), ...options });
}

/** The one operation's "state cause". */
export function verdictOf({ operations, problems }) {
  if (operations.length !== 1 || problems.length > 0) return JSON.stringify({ operations, problems });
  return `${operations[0].state} ${operations[0].cause}`;
}
