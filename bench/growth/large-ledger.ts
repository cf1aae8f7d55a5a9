// Whether anything slows down as the ledger grows.
import { CONSOLE, type ConsoleOutput } from "../../src/api/console.ts";
import { type Bench, counted } from "../support/bench.ts";
import { describeLoad, enqueueFor, httpClaimer, loadsFor, ROUNDS } from "../support/claiming.ts";
import { newDatabase } from "../support/databases.ts";
import { fill } from "../support/fill.ts";
import { makeHome, type Served, serve } from "../support/home.ts";
import {
  durationOf,
  interleave,
  rateOf,
  speedRatio,
  timeEach,
  timeOnce,
  timeRatio,
  times,
  timingOf,
} from "../support/measure.ts";

const FEW = 1000;

/** Each gives the request to repeat, which answers with the operations that it listed. */
const READS: Record<string, (served: Served) => () => Promise<{ operations: unknown[] }>> = {
  "`status`": (served) => () => served.owner.call("status", {}),
  "Its next page"({ owner }) {
    let after: string | undefined;
    return async () => {
      const page = await owner.call("status", { after });
      after = page.next;
      return page;
    };
  },
  "`inbox`": (served) => () => served.builder.call("inbox", {}),
  "The Agents page": (served) => async () => {
    const page = (await served.owner.transport.json(CONSOLE.agents)) as ConsoleOutput<"agents">;
    return { operations: page.agents.flatMap(({ work }) => work) };
  },
};

async function compareReads(bench: Bench, size: string, few: Served, many: Served): Promise<void> {
  for (const [name, readerOf] of Object.entries(READS)) {
    const lapsOf = (read: ReturnType<typeof readerOf>) => () =>
      timeEach(times(bench.upTo(40), String), async () => {
        if ((await read()).operations.length === 0) throw new Error(`${name} listed nothing`);
      });
    const timings = await interleave({ few: lapsOf(readerOf(few)), many: lapsOf(readerOf(many)) }, ROUNDS);
    bench.report({
      name: `${name} at ${size}`,
      measured: durationOf(timings.many),
      result: {
        value: timeRatio(timings.many, timings.few),
        unit: `× the time at ${counted(FEW)}`,
        atMost: 2,
      },
      peakMb: many.peakMb(),
    });
  }
}

async function largeLedger(bench: Bench, store: string, database?: () => Promise<string>): Promise<void> {
  const count = Math.max(FEW, bench.scaled(100_000));
  const size = `${counted(count)} operations on ${store}`;
  const loads = Object.values(loadsFor(bench));
  async function brokerWith(operations: number) {
    const made = await makeHome(bench, { policy: { exclusive_paths: true }, database: await database?.() });
    await fill(bench, made, operations);
    const keys = await enqueueFor(bench, made, ...loads);
    const served = await serve(bench, made);
    return { ...served, claimer: httpClaimer(bench, served, keys) };
  }
  const [full, few, empty] = [await brokerWith(count), await brokerWith(FEW), await brokerWith(0)];

  await compareReads(bench, size, few, full);
  for (const load of loads) {
    const timings = await interleave({ empty: empty.claimer(load), full: full.claimer(load) }, ROUNDS);
    bench.report({
      name: `Claim at ${size}, ${describeLoad(load)}`,
      measured: rateOf(timings.full),
      result: {
        value: speedRatio(timings.full, timings.empty),
        unit: "× an empty ledger's rate",
        atLeast: 0.8,
      },
      peakMb: full.peakMb(),
    });
  }

  const { seq } = await full.owner.call("checkpoint", {});
  const exporting = await timeOnce(() => full.command("owner", ["receipts", "export"], { quiet: true }));
  bench.report({
    name: `Export ${counted(seq)} receipts from ${store}`,
    measured: durationOf(timingOf([exporting])),
    peakMb: full.peakMb(),
  });
}

export const onSqlite = (bench: Bench) => largeLedger(bench, "SQLite");
export const onPostgres = (bench: Bench) => largeLedger(bench, "PostgreSQL", () => newDatabase(bench));
