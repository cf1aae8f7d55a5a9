import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { classifyEventFiles } from "../src/index.ts";
import { formatTime, SECOND } from "../src/protocol/time.ts";
import { type Bench, counted, type Suite } from "./frame.ts";
import { interleave, timeOnce, timeRatio, times } from "./measure.ts";
import { memoryOf, node, waybillWithPeak } from "./processes.ts";
import type { Seeded } from "./seeded.ts";

const START = Date.UTC(2025, 0);
const UNDER_WAY = 1000;
const DONE = ["delegated", "accepted", "progress", "completed", "outcome_verified"];
/** Half of the work ends well, and the rest stops somewhere on the way. */
const STORIES = [
  ...times(5, () => DONE),
  DONE.slice(0, 1),
  DONE.slice(0, 3),
  ["delegated", "accepted", "progress", "progress", "waiting"],
  ["delegated", "accepted", "progress", "progress", "completed", "outcome_failed"],
  ["delegated", "accepted", "cancelled"],
];

function eventsOfOne(seeded: Seeded, since: number) {
  const [operation_id, trace_id, worker] = [
    `op-${seeded.hex(16)}`,
    seeded.hex(32),
    `builder-${seeded.below(20)}`,
  ];
  let at = since;
  return (STORIES[seeded.below(STORIES.length)] ?? DONE).map((event) => {
    at += 1 + seeded.below(60 * SECOND);
    const line = {
      time: formatTime(at),
      operation_id,
      handoff_id: `${operation_id}-1`,
      event,
      actor: /^(delegated|cancelled|outcome_)/.test(event) ? "owner" : worker,
      trace_id: event === "delegated" ? trace_id : undefined,
      reason: event === "waiting" ? "approval" : undefined,
    };
    return { at, line: `${JSON.stringify(line)}\n` };
  });
}

/** Many operations overlap, as in a real log. */
function writeEvents(bench: Bench, count: number): string {
  const file = join(bench.folder("events"), "events.ndjson");
  for (let written = 0; written < count; ) {
    const events = times(UNDER_WAY, () => eventsOfOne(bench.seeded, START + written * SECOND))
      .flat()
      .slice(0, count - written)
      .sort((a, b) => a.at - b.at);
    appendFileSync(file, events.map(({ line }) => line).join(""));
    written += events.length;
  }
  return file;
}

/** The yardstick. Its text also runs as a process, so it refers to nothing outside itself. */
async function readAndParse(file: string): Promise<void> {
  let rest = "";
  for await (const chunk of process
    .getBuiltinModule("fs")
    .createReadStream(file, { encoding: "utf8", highWaterMark: 2 ** 18 })) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) JSON.parse(line);
  }
}

export const suite: Suite = {
  ignoresStore: true,
  async run(bench) {
    const count = bench.scaled(100_000);
    const file = writeEvents(bench, count);
    const target = { unit: "× reading and parsing", atMost: 3 };

    let peakMb: number | undefined;
    async function status(): Promise<void> {
      // Work that is stuck makes it exit 2.
      ({ peakMb } = await waybillWithPeak(["status", file, "--json"], {
        codes: [2],
        output: `${file}.json`,
      }));
    }
    const { script, command } = await interleave(
      {
        script: () => timeOnce(() => node(["-e", `(${readAndParse})(process.argv[1])`, file]), count),
        command: () => timeOnce(status, count),
      },
      3,
      0,
    );
    const name = `classify ${counted(count)} events`;
    bench.report({
      name: `${name}, waybill status --json`,
      timing: command,
      peakMb,
      value: timeRatio(command, script),
      ...target,
    });

    async function classify(): Promise<void> {
      const { operations, problems } = await classifyEventFiles([file], { now: Date.now() });
      if (operations.length === 0 || problems.length > 0)
        throw new Error(`unread: ${JSON.stringify(problems[0])}`);
    }
    const { parsing, library } = await interleave(
      { parsing: () => timeOnce(() => readAndParse(file), count), library: () => timeOnce(classify, count) },
      3,
    );
    bench.report({
      name: `${name}, library`,
      timing: library,
      peakMb: memoryOf().peakMb,
      value: timeRatio(library, parsing),
      ...target,
    });
  },
};
