import { join } from "node:path";
import type { Bench } from "../support/bench.ts";
import {
  brokerClaimer,
  type Claimer,
  describeLoad,
  enqueueFor,
  libraryClaimer,
  loadsFor,
  ROUNDS,
} from "../support/claiming.ts";
import { makeHome, openInProcess } from "../support/home.ts";
import { interleave, rateOf, speedRatio, yardstickV } from "../support/measure.ts";

const FLOORS = { one: 0.12, many: 0.25 };

async function compare(bench: Bench, way: string, claimer: Claimer): Promise<void> {
  const loads = loadsFor(bench);
  const timings = await interleave(
    { one: claimer(loads.one), v: yardstickV(bench.seeded), many: claimer(loads.many) },
    ROUNDS,
  );
  for (const load of ["one", "many"] as const) {
    bench.report({
      name: `Claim with its receipt on SQLite, ${way}, ${describeLoad(loads[load])}`,
      measured: rateOf(timings[load]),
      result: { value: speedRatio(timings[load], timings.v), unit: "V", atLeast: FLOORS[load] },
    });
  }
}

export async function claims(bench: Bench): Promise<void> {
  await compare(bench, "library", await libraryClaimer(bench, join(bench.folder("library"), "claims.db")));

  const made = await makeHome(bench);
  const keys = await enqueueFor(bench, made, ...Object.values(loadsFor(bench)));
  const broker = await openInProcess(made);
  bench.defer(broker.close);
  await compare(bench, "broker in process", brokerClaimer(bench, broker, keys));
}
