// Whether anything slows down as the ledger grows.
import { devNull } from "node:os";
import { join } from "node:path";
import {
  brokerClaimer,
  type Claimer,
  enqueueFor,
  httpClaimer,
  libraryClaimer,
  loadsFor,
  MANY,
  ROUNDS,
} from "./claiming.ts";
import { storeDatabase } from "./databases.ts";
import { fill } from "./fill.ts";
import { type Bench, counted, MEMORY_LIMIT_MB, type Row, type Suite } from "./frame.ts";
import { makeHome, openInProcess, type Served, serve } from "./home.ts";
import {
  type Contender,
  interleave,
  speedRatio,
  timeEach,
  timeOnce,
  timeRatio,
  times,
  timingOf,
} from "./measure.ts";

const policy = { exclusive_paths: true };
const FEW = 1000;

async function claimRow(
  bench: Bench,
  name: string,
  load: "one" | "many",
  empty: Claimer,
  full: Claimer,
): Promise<Row> {
  const lap = loadsFor(bench)[load];
  const timings = await interleave({ empty: empty(lap), full: full(lap) }, ROUNDS);
  return {
    name: `${name}, ${load === "one" ? "one at a time" : `${MANY} in flight`}`,
    timing: timings.full,
    value: speedRatio(timings.full, timings.empty),
    unit: "× an empty one's rate",
    atLeast: 0.8,
  };
}

/** Each gives the request to repeat, which answers with the operations that it listed. */
const READS: Record<string, (served: Served) => () => Promise<{ operations: unknown[] }>> = {
  status:
    ({ owner }) =>
    () =>
      owner.call("status", {}),
  "the board's next page"({ owner }) {
    let after: string | undefined;
    return async () => {
      const page = await owner.call("status", { after });
      after = page.next;
      return page;
    };
  },
  inbox:
    ({ builder }) =>
    () =>
      builder.call("inbox", {}),
};

const COMMANDS = [
  ["owner", "status"],
  ["builder", "inbox"],
] as const;

async function readRows(bench: Bench, size: string, few: Served, many: Served): Promise<void> {
  async function compare(name: string, rounds: number, contender: (served: Served) => Contender) {
    const timings = await interleave({ few: contender(few), many: contender(many) }, rounds);
    bench.report({
      name: `${name} at ${size}`,
      timing: timings.many,
      value: timeRatio(timings.many, timings.few),
      unit: `× the time at ${counted(FEW)}`,
      atMost: 2,
      peakMb: many.peakMb(),
      peakLimitMb: MEMORY_LIMIT_MB,
    });
  }
  for (const [name, readerOf] of Object.entries(READS)) {
    await compare(`${name} over HTTP`, ROUNDS, (served) => {
      const read = readerOf(served);
      return () =>
        timeEach(times(bench.upTo(40), String), async () => {
          if ((await read()).operations.length === 0) throw new Error(`${name} listed nothing`);
        });
    });
  }
  for (const [who, name] of COMMANDS) {
    await compare(
      `waybill ${name}`,
      bench.upTo(9),
      (served) => () => timeOnce(() => served.command(who, [name])),
    );
  }
}

async function atBroker(bench: Bench, count: number): Promise<void> {
  const { one, many } = loadsFor(bench);
  const size = `${counted(count)} operations`;
  const [empty, few, full] = [
    await makeHome(bench, { policy }),
    await makeHome(bench, { policy }),
    await makeHome(bench, { policy }),
  ];
  await fill(bench, few, FEW);
  const filling = await timeOnce(() => fill(bench, full, count), count);
  bench.report({ name: `fill a ledger with ${size}, exclusive paths on`, timing: timingOf([filling]) });
  const [emptyKeys, fullKeys] = [
    await enqueueFor(bench, empty, one, many, many),
    await enqueueFor(bench, full, one, many, many),
  ];

  const [small, large] = [await openInProcess(empty), await openInProcess(full)];
  for (const load of ["one", "many"] as const) {
    const claimers = [brokerClaimer(bench, small, emptyKeys), brokerClaimer(bench, large, fullKeys)] as const;
    bench.report(await claimRow(bench, `claim at ${size}, broker in process`, load, ...claimers));
  }
  await Promise.all([small.close(), large.close()]);

  const served = await serve(bench, full);
  await readRows(bench, size, await serve(bench, few), served);
  const claimers = [
    httpClaimer(bench, await serve(bench, empty), emptyKeys),
    httpClaimer(bench, served, fullKeys),
  ] as const;
  const row = await claimRow(bench, `claim at ${size}, over HTTP`, "many", ...claimers);
  bench.report({ ...row, peakMb: served.peakMb(), peakLimitMb: MEMORY_LIMIT_MB });

  const { seq } = await served.owner.call("checkpoint", {});
  const exporting = await timeOnce(
    () => served.command("owner", ["receipts", "export"], { output: devNull }),
    seq,
  );
  bench.report({
    name: `export ${counted(seq)} receipts`,
    timing: timingOf([exporting]),
    peakMb: served.peakMb(),
    peakLimitMb: MEMORY_LIMIT_MB,
  });
}

async function inLibrary(bench: Bench, held: number): Promise<void> {
  const location = async () => (await storeDatabase(bench)) ?? join(bench.folder("library"), "claims.db");
  const empty = await libraryClaimer(bench, await location(), { policy });
  const full = await libraryClaimer(bench, await location(), { policy, held });
  for (const load of ["one", "many"] as const) {
    bench.report(await claimRow(bench, `claim at ${counted(held)} held claims, library`, load, empty, full));
  }
}

export const suite: Suite = {
  async run(bench) {
    const count = Math.max(FEW, bench.scaled(100_000));
    await atBroker(bench, count);
    await inLibrary(bench, count);
  },
};
