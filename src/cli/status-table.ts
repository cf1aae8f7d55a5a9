import { fillCommands } from "../api/commands.ts";
import type { OperationView, Status } from "../api/views.ts";
import { type OperationState, STATES, TROUBLED_STATES } from "../api/vocabulary.ts";
import { printable } from "../protocol/printable.ts";
import { formatDuration, parseTime } from "../protocol/time.ts";
import { EXIT, type ExitCode } from "./command.ts";
import { paint, table } from "./output.ts";

type StatusRow = Status & Partial<Pick<OperationView, "since" | "held" | "need">>;

const COLOURS: Record<OperationState, Parameters<typeof paint>[0]> = {
  uncertain: "magenta",
  failed_outcome: "red",
  stuck: "red",
  orphaned: "red",
  waiting: "yellow",
  working: "cyan",
  queued: "blue",
  verified: "green",
  closed: "gray",
};

const isTroubled = ({ state }: Pick<Status, "state">) => TROUBLED_STATES.includes(state);

export function exitCodeFor(statuses: readonly Pick<Status, "state">[]): ExitCode {
  return statuses.some(isTroubled) ? EXIT.refused : EXIT.done;
}

function ageOf({ since, evidence }: StatusRow, now: number): string {
  const time = parseTime(since ?? evidence.at(-1)?.time);
  return time === undefined ? "-" : formatDuration(now - time);
}

function adviceFor(status: StatusRow): string {
  const isStopped = status.held?.agent !== undefined || status.need !== undefined;
  if (!isTroubled(status) && status.state !== "waiting" && !isStopped) return "";
  return `\n    ${printable(fillCommands(status.response, { KEY: status.operation_id }))}`;
}

/** A line for each operation, in the order given. The age counts from `since`, else from the latest evidence. */
export function statusTable(statuses: readonly StatusRow[], now: number): string {
  if (statuses.length === 0) return "No operations.";
  const labels = new Map(STATES.map((state) => [state, paint(COLOURS[state], state)]));
  const rows = statuses.map((status) => [
    labels.get(status.state) ?? printable(status.state),
    printable(status.operation_id),
    ageOf(status, now),
  ]);
  // Summaries stay out of the table, where one long one would pad every row. The bar keeps their place.
  const lines = table([["STATE", "KEY", "AGE"], ...rows].map((cells) => [...cells, "|"])).split("\n");
  const tails = ["SUMMARY", ...statuses.map((status) => printable(status.summary) + adviceFor(status))];
  return lines.map((line, index) => line.slice(0, -1) + tails[index]).join("\n");
}
