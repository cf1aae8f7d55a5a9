// Whole-ledger jobs at two sizes. One that verifies every receipt has its rate in V, which should not fall with size.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadRegistry, openLedger } from "../src/index.ts";
import { compareWith, longCommandCase, prepared } from "./cases.ts";
import { newDatabase, storeDatabase } from "./databases.ts";
import { fill } from "./fill.ts";
import { type Bench, counted, type Suite } from "./frame.ts";
import { makeHome } from "./home.ts";
import { expectDecision, interleave, speedRatio, timeOnce, times, yardstickV } from "./measure.ts";
import { standalone } from "./packets.ts";
import { node, waybillWithPeak } from "./processes.ts";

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

/** A real claim, repeated under new keys and digests: each claim in a JSON ledger would rewrite the whole file. */
async function jsonLedgers(bench: Bench, count: number): Promise<() => string> {
  const { seeded } = bench;
  const file = join(bench.folder("json"), "claims.json");
  const { registry, workspace, packets } = standalone(bench);
  const ledger = await openLedger(file);
  expectDecision(
    await ledger.claim(Buffer.concat(packets(1)), { registry: loadRegistry(registry), workspace }),
    "ACCEPT",
  );
  await ledger.close();
  const entry = readFileSync(file, "utf8").trim().slice(1, -1);
  const another = () =>
    entry.replace(/op-\w+/g, `op-${seeded.hex(16)}`).replace(/[\da-f]{64}/g, () => seeded.hex(64));
  return () => {
    writeFileSync(file, `{${times(count, another).join(",")}}`, { flush: true });
    return file;
  };
}

const REWRITE = `const [, file] = process.argv;
fs.writeFileSync(file + ".copy", JSON.stringify(JSON.parse(fs.readFileSync(file, "utf8"))), { flush: true });`;

async function timeImport(bench: Bench, count: number): Promise<void> {
  const [newLedger, size] = [await jsonLedgers(bench, count), `${counted(count)} claims`];
  const lap = prepared(1, async () => {
    const file = newLedger();
    return () => node(["-e", REWRITE, file]);
  });
  const importing = longCommandCase(async () => ({
    args: ["ledger", "copy", newLedger(), (await makeHome(bench)).home.dir],
    says: new RegExp(`^Took in ${count} claims`),
  }));
  await compareWith(
    bench,
    { name: `a script that parses, writes and flushes ${size}`, unit: "a script", lap },
    { [`ledger copy, from a JSON ledger of ${size}`]: importing },
    3,
    0,
  );
}

export const suite: Suite = {
  async run(bench) {
    await timeAt(bench, bench.scaled(1000), 3);
    await timeAt(bench, bench.scaled(10_000), 1);
    for (const count of [1000, 10_000]) await timeImport(bench, bench.scaled(count));
  },
};
