import type { Command } from "commander";
import type { OperationState } from "../api/vocabulary.ts";
import { DEFAULT_LIMITS } from "../lifecycle/classify.ts";
import type { Collected } from "../lifecycle/collector.ts";
import { type Problem, problemsHeading, runsOf } from "../lifecycle/problems.ts";
import { classifyEventFiles } from "../node/event-files.ts";
import { readJson } from "../node/files.ts";
import { printable } from "../protocol/printable.ts";
import { parseRegistry } from "../protocol/registry.ts";
import { formatTime } from "../protocol/time.ts";
import { secondsArgument } from "./arguments.ts";
import { EXIT } from "./command.ts";
import { type OutputOptions, paint, say } from "./output.ts";
import { exitCodeFor, statusTable } from "./status-table.ts";
import { timeArgument } from "./time-argument.ts";

/** As `addFileOptions` parses them: `now` in epoch milliseconds, and the limits in seconds. */
export interface FileOptions extends OutputOptions {
  now?: number;
  ackLimit?: number;
  evidenceWindow?: number;
  verifyLimit?: number;
  registry?: string;
  state?: OperationState[];
}

const PROBLEMS_SHOWN = 20;

export function addFileOptions(command: Command): void {
  const limit = (flag: string, purpose: string, seconds: number) =>
    command.option(`${flag} <duration>`, `for files: ${purpose} (default: ${seconds}s)`, secondsArgument);
  command.option("--now <time>", "for files: classify as of this time", timeArgument);
  limit("--ack-limit", "how long the agent has to accept the work", DEFAULT_LIMITS.ack_seconds);
  limit(
    "--evidence-window",
    "how long the work may go without progress before it counts as stuck",
    DEFAULT_LIMITS.evidence_seconds,
  );
  limit("--verify-limit", "how long the check of the result may take", DEFAULT_LIMITS.verify_seconds);
  command.option("--registry <file>", "for files: judge each event's writer by this registry");
}

function describeProblems(problems: readonly Problem[]): string {
  const runs = runsOf(problems);
  const shown = runs
    .slice(0, PROBLEMS_SHOWN)
    .map(({ file, line, lastLine, message }) =>
      printable(`  ${file}:${line}${lastLine > line ? `-${lastLine}` : ""}: ${message}`),
    );
  const rest = runs.length - shown.length;
  const heading = paint("red", `${problemsHeading(problems)}:`);
  return [heading, ...shown, ...(rest > 0 ? [`  and ${rest} more, which --json lists`] : [])].join("\n");
}

function describe({ operations, problems, unchecked }: Collected, now: number): string {
  const parts = [statusTable(operations, now)];
  if (problems.length > 0) parts.push(describeProblems(problems));
  if (unchecked.includes("signatures")) {
    parts.push("The receipts' signatures were not checked; `waybill receipts verify` checks them.");
  }
  return parts.join("\n\n");
}

/** An item at a time, since a million operations are more than one string can hold. */
function printJson({ operations, problems, unchecked }: Collected, now: number): void {
  const printItems = (items: readonly object[]) => {
    for (const [index, item] of items.entries())
      say(JSON.stringify(item) + (index + 1 < items.length ? "," : ""));
  };
  say(`{"now":"${formatTime(now)}","unchecked":${JSON.stringify(unchecked)},"operations":[`);
  printItems(operations);
  say('],"problems":[');
  printItems(problems);
  say("]}");
}

export async function statusOfFiles(files: string[], options: FileOptions): Promise<void> {
  const { state: wanted, registry } = options;
  const now = options.now ?? Date.now();
  const collected = await classifyEventFiles(files, {
    now,
    until: options.now,
    registry: registry === undefined ? undefined : parseRegistry(readJson(registry, "the registry")),
    limits: {
      ack_seconds: options.ackLimit,
      evidence_seconds: options.evidenceWindow,
      verify_seconds: options.verifyLimit,
    },
  });
  const operations = wanted?.length
    ? collected.operations.filter(({ state }) => wanted.includes(state))
    : collected.operations;
  const result = { ...collected, operations };
  if (options.json) printJson(result, now);
  else say(describe(result, now));
  process.exitCode = result.problems.length > 0 ? EXIT.refused : exitCodeFor(operations);
}
