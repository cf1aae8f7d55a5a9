// Whole-ledger jobs at two sizes. Each verifies every receipt, so its rate is in V, and should not fall with size.
import { join } from "node:path";
import { newDatabase, storeDatabase } from "./databases.ts";
import { fill } from "./fill.ts";
import { type Bench, counted, type Suite } from "./frame.ts";
import { makeHome } from "./home.ts";
import { interleave, speedRatio, timeOnce, yardstickV } from "./measure.ts";
import { waybillWithPeak } from "./processes.ts";

async function timeAt(bench: Bench, operations: number, rounds: number): Promise<void> {
  const made = await makeHome(bench);
  await fill(bench, made, operations);
  let [backup, receipts] = ["", 0];
  const newPlace = () => join(bench.folder("copy"), "home");
  const restored: string[] = [];
  /** Each leaves what the next one needs. */
  const jobs = {
    async backup() {
      backup = newPlace();
      return ["backup", backup, "--home", made.home.dir];
    },
    async restore() {
      const [home, database] = [newPlace(), await storeDatabase(bench)];
      restored.push(home);
      return ["restore", backup, "--home", home, ...(database ? ["--database", database] : [])];
    },
    "ledger copy, to PostgreSQL": async () => [
      "ledger",
      "copy",
      restored.pop() ?? "",
      await newDatabase(bench),
    ],
  };
  for (const [name, argsOf] of Object.entries(jobs)) {
    const peaks: number[] = [];
    async function job() {
      const args = await argsOf();
      const lap = await timeOnce(async () => {
        const { stdout, peakMb = Number.NaN } = await waybillWithPeak([...args, "--json"]);
        receipts = JSON.parse(stdout).head.seq;
        peaks.push(peakMb);
      });
      if (receipts < operations) throw new Error(`${name} copied only ${receipts} receipts`);
      return { ...lap, count: receipts };
    }
    const timings = await interleave({ v: yardstickV(bench.seeded), job }, rounds, 0);
    bench.report({
      name: `${name}, ${counted(operations)} operations, ${counted(receipts)} receipts`,
      timing: timings.job,
      value: speedRatio(timings.job, timings.v),
      unit: "V",
      peakMb: Math.max(...peaks),
    });
  }
}

export const suite: Suite = {
  async run(bench) {
    await timeAt(bench, bench.scaled(1000), 3);
    await timeAt(bench, bench.scaled(10_000), 1);
  },
};
