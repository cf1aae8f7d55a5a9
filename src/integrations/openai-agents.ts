import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { Runner, RunToolApprovalItem } from "@openai/agents-core";
import type { Client } from "../client/client.ts";
import type { Attachment } from "../client/compose.ts";
import { encodeFiles } from "../client/send.ts";
import { inReceivingSpan } from "../client/tracing.ts";
import { messageOf } from "../protocol/errors.ts";
import { OwnWork } from "./own-work.ts";

export interface Recording<Result> {
  client: Client;
  runner: Runner;
  /** Names the operation. Give the same one when a run is resumed or tried again. */
  key: string;
  /** What shows that the work was done: a file's path, `test:NAME` or `http:NAME`. By default, a person's `review`. */
  expect?: string | undefined;
  /** The files to hand in once the run has finished. */
  handIn?: ((result: Result) => Attachment[]) | undefined;
  /** Hears of an event that could not be written. The run goes on. By default, a process warning. */
  onError?: ((error: unknown) => void) | undefined;
}

interface ActiveRun {
  work: OwnWork;
  note(written: Promise<unknown>): void;
  isHandingOff: boolean;
}

/** A runner's events do not say which of its runs they are of. */
const activeRun = new AsyncLocalStorage<ActiveRun>();
const watched = new WeakSet<Runner>();

/** Only the names of agents and tools are recorded, never what they were given or said. */
function watch(runner: Runner): void {
  if (watched.has(runner)) return;
  watched.add(runner);
  runner.on("agent_handoff", (_context, from, to) => {
    const run = activeRun.getStore();
    if (!run) return;
    run.isHandingOff = true;
    run.note(run.work.delegated(`${from.name} to ${to.name}`, randomUUID()));
  });
  runner.on("agent_start", (_context, agent) => {
    const run = activeRun.getStore();
    if (!run?.isHandingOff) return;
    run.isHandingOff = false;
    run.note(run.work.report("accepted", agent.name));
  });
  runner.on("agent_tool_end", (_context, _agent, tool) => {
    const run = activeRun.getStore();
    run?.note(run.work.report("progress", `tool ${tool.name}`));
  });
}

/**
 * Records one call of `runner.run` as lifecycle events: each handoff, each finished tool, a wait for approval, and
 * completion. It throws before running anything if the start cannot be recorded, as when the work has ended.
 */
export async function recordRun<Result extends { interruptions: RunToolApprovalItem[] }>(
  recording: Recording<Result>,
  run: () => Promise<Result>,
): Promise<Result> {
  const {
    client,
    key,
    handIn,
    onError = (error) => process.emitWarning(messageOf(error), "Waybill"),
  } = recording;
  const work = new OwnWork(client, key, recording.expect);
  await work.delegated("run");
  if ((await work.report("accepted")).decision === "UNCHANGED") await work.report("progress", "resumed");
  const operation = await client.call("show", { key });

  let written: Promise<unknown> = Promise.resolve();
  const note = (event: Promise<unknown>) => {
    written = event.catch(onError);
  };
  watch(recording.runner);
  try {
    const result = await inReceivingSpan(client, operation, () =>
      activeRun.run({ work, note, isHandingOff: false }, run),
    );
    const awaited = result.interruptions.map(({ name }) => name).join(", ");
    const complete = () => client.call("complete", { key, files: encodeFiles(handIn?.(result) ?? []) });
    note(
      result.interruptions.length > 0
        ? work.report("waiting", `approval of ${awaited}`)
        : work.write(complete),
    );
    return result;
  } finally {
    await written;
  }
}
