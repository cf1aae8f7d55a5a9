import type { Bench } from "../support/bench.ts";
import { describeLoad, enqueueFor, httpClaimer, loadsFor, ROUNDS } from "../support/claiming.ts";
import { newDatabase } from "../support/databases.ts";
import { makeHome, serve } from "../support/home.ts";
import { interleave, type Lap, rateOf, speedRatio, times } from "../support/measure.ts";
import { startHelper } from "../support/processes.ts";

export async function claimsOnPostgres(bench: Bench): Promise<void> {
  const { many } = loadsFor(bench);
  const made = await makeHome(bench, { database: await newDatabase(bench) });
  const keys = await enqueueFor(bench, made, many);
  const served = await serve(bench, made);
  const runWorkflows = await startHelper<Lap>(bench, "dbos", [await newDatabase(bench)]);
  const { dbos, ours } = await interleave(
    {
      dbos: () =>
        runWorkflows({
          keys: times(many.count, () => `op-${bench.seeded.hex(16)}`),
          inFlight: many.inFlight,
        }),
      ours: httpClaimer(bench, served, keys)(many),
    },
    ROUNDS,
  );
  bench.report({
    name: `Claim with its receipt on PostgreSQL, over HTTP, ${describeLoad(many)}`,
    measured: `${rateOf(ours)}; DBOS ${rateOf(dbos)}`,
    result: { value: speedRatio(ours, dbos), unit: "× DBOS", atLeast: 2.3 },
    peakMb: served.peakMb(),
  });
}
