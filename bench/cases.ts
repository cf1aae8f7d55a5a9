// Rows of one shape: a job that is made ready untimed, and is then timed in turns with a yardstick.
import type { Bench, Row } from "./frame.ts";
import { type Contender, interleave, type Lap, timeOnce, timeRatio } from "./measure.ts";
import { node, type RunOptions, waybill, waybillWithPeak } from "./processes.ts";

export interface Case {
  lap: Contender;
  /** Of the process that does the work. It is asked after the last lap. */
  peakMb?: (() => number | undefined | Promise<number | undefined>) | undefined;
  atMost?: number | undefined;
}

/** A lap of `count` jobs, each of which gives its own milliseconds. */
export const summed = (count: number, job: () => Promise<number>) => async (): Promise<Lap> => {
  const latencies: number[] = [];
  while (latencies.length < count) latencies.push(await job());
  return { count, latencies, ms: latencies.reduce((sum, ms) => sum + ms) };
};

/** A lap of `count` jobs, each made ready just before it is timed. */
export const prepared = (count: number, prepare: () => Promise<() => unknown>) =>
  summed(count, async () => (await timeOnce(await prepare())).ms);

export interface Invocation extends RunOptions {
  args: string[];
}

/** The built command, once a lap, and once more for its memory. It must exit with one of its `codes`. */
export function commandCase(prepare: () => Invocation | Promise<Invocation>): Case {
  return {
    lap: prepared(1, async () => {
      const invocation = await prepare();
      return () => waybill(invocation.args, invocation);
    }),
    async peakMb() {
      const invocation = await prepare();
      return (await waybillWithPeak(invocation.args, invocation)).peakMb;
    },
  };
}

/** The same for a command so long that asking for its memory does not show in its time. */
export function longCommandCase(prepare: () => Invocation | Promise<Invocation>): Case {
  const peaks: number[] = [];
  return {
    lap: prepared(1, async () => {
      const invocation = await prepare();
      return async () =>
        peaks.push((await waybillWithPeak(invocation.args, invocation)).peakMb ?? Number.NaN);
    }),
    peakMb: () => Math.max(...peaks),
  };
}

interface Started {
  peakMb(): number | undefined;
  stop(): Promise<unknown>;
}

/** A server, from its start until it has given its first answer, which `start` waits for and checks. */
export function startCase(start: () => Promise<Started>): Case {
  const peaks: number[] = [];
  const lap = summed(1, async () => {
    const began = performance.now();
    const server = await start();
    const ms = performance.now() - began;
    peaks.push(server.peakMb() ?? Number.NaN);
    await server.stop();
    return ms;
  });
  return { lap, peakMb: () => Math.max(...peaks) };
}

export interface Yardstick extends Case {
  /** Its own row's. */
  name: string;
  /** What the other rows call it. */
  unit: string;
}

export const BARE_NODE: Yardstick = {
  name: "node -e 0",
  unit: "node -e 0",
  lap: prepared(1, async () => () => node(["-e", "0"])),
};

/** Reports the yardstick, and then each case as a multiple of its time. */
export async function compareWith(
  bench: Bench,
  yardstick: Yardstick,
  cases: Record<string, Case>,
  rounds = bench.upTo(7),
  warmUps = 1,
): Promise<void> {
  const all: Record<string, Case> = { [yardstick.name]: yardstick, ...cases };
  const laps = Object.entries(all).map(([name, { lap }]) => [name, lap] as const);
  const timings = await interleave(Object.fromEntries(laps), rounds, warmUps);
  const usual = timings[yardstick.name];
  for (const [name, timing] of Object.entries(timings)) {
    const ratio: Partial<Row> | undefined = usual && {
      value: timeRatio(timing, usual),
      unit: `× ${yardstick.unit}`,
    };
    const { peakMb, atMost } = all[name] ?? {};
    bench.report({ name, timing, peakMb: await peakMb?.(), atMost, ...(timing !== usual && ratio) });
  }
}
