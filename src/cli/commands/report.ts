import { Argument } from "commander";
import { EVENTS, type EventName } from "../../api/vocabulary.ts";
import { reportToFile } from "../../node/event-log.ts";
import { printable } from "../../protocol/printable.ts";
import { finishAnswer } from "../answers.ts";
import type { CommandSpec } from "../command.ts";
import { addBrokerOptions, type ConnectionOptions, claimTokenFor, connect } from "../connect.ts";
import { addLimitOptions, type LimitOptions, limitsFrom } from "../limit-options.ts";
import { finish } from "../output.ts";

interface ReportFlags extends ConnectionOptions, LimitOptions {
  reason?: string;
  attempt?: string;
  expect?: string;
  trace?: string;
  to?: string;
  idempotent?: boolean;
  file?: string;
  actor?: string;
}

const WRITTEN_BY_SENDERS: EventName[] = [
  "delegated",
  "outcome_verified",
  "outcome_failed",
  "cancelled",
  "resolved",
];

async function report(key: string, event: EventName, options: ReportFlags): Promise<void> {
  const {
    reason,
    attempt: handoff_id,
    expect: expected_artifact,
    trace: trace_id,
    to,
    idempotent,
    file,
    actor,
  } = options;
  const fields = { event, reason, handoff_id, expected_artifact, trace_id };
  if (file !== undefined) {
    const written = await reportToFile(file, { ...fields, operation_id: key, actor });
    return finish(options, written, () => printable(`Wrote ${event} for ${key} to ${file}.`));
  }
  const client = WRITTEN_BY_SENDERS.includes(event)
    ? connect(options, "human", "agent")
    : connect(options, "agent", "human");
  const answer = await client.call("report", {
    ...fields,
    key,
    to,
    idempotent,
    limits: limitsFrom(options),
    claim_token: claimTokenFor(client, key),
  });
  finishAnswer(options, answer, ({ decision, status, handoff_id: attempt }) =>
    printable(
      `${decision === "UNCHANGED" ? "Already recorded" : "Recorded"}: ${event}. ${key} is ${status} (attempt ${attempt}).`,
    ),
  );
}

export const spec: CommandSpec = {
  group: "agent",
  summary: "report what has happened to a piece of work, such as progress or a wait",
  examples: [
    "waybill report version-flag progress",
    "waybill report version-flag waiting --reason ci:nightly",
    "waybill report summary delegated --to builder --expect summary.md --idempotent",
    "waybill report summary accepted --file events.ndjson --actor builder",
  ],
  define(command) {
    command
      .argument("<key>")
      .addArgument(new Argument("<event>").choices(EVENTS))
      .option(
        "--reason <text>",
        "a short reason, which is kept for good in the receipts; for waiting, say what the work waits for",
      )
      .option(
        "--attempt <id>",
        "the attempt that the event is about, by its handoff_id (default: the present attempt)",
      )
      .option(
        "--expect <ref>",
        "the result that shows that the work is done: a file's path, test:NAME, http:NAME or review",
      )
      .option("--trace <id>", "the id of a trace that has the details")
      .option("--to <name>", "with the event delegated: who is to do the work")
      .option("--idempotent", "with the event delegated: the work is safe to deliver a second time");
    addLimitOptions(command)
      .option("--file <file>", "append the event to this file, instead of sending it to a broker")
      .option("--actor <name>", "with --file: who is reporting the event");
    addBrokerOptions(command).action(report);
  },
};
