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
import { type Bench, MEMORY_LIMIT_MB, type Row, type Suite } from "./frame.ts";
import { makeHome, openInProcess, serve } from "./home.ts";
import { interleave, speedRatio, yardstickV } from "./measure.ts";
import { memoryOf } from "./processes.ts";

async function rowsOf(bench: Bench, way: string, claimer: Claimer, targets: { one?: number; many: number }) {
  const loads = loadsFor(bench);
  const timings = await interleave(
    { one: claimer(loads.one), v: yardstickV(bench.seeded), many: claimer(loads.many) },
    ROUNDS,
  );
  return (["one", "many"] as const).map(
    (load): Row => ({
      name: `claim and receipt, ${way}, ${load === "one" ? "one at a time" : `${MANY} in flight`}`,
      timing: timings[load],
      value: speedRatio(timings[load], timings.v),
      unit: "V",
      atLeast: targets[load],
    }),
  );
}

export const suite: Suite = {
  ignoresStore: true,
  async run(bench) {
    const loads = Object.values(loadsFor(bench));
    const inProcess = { one: 0.2, many: 0.4 };

    const library = await libraryClaimer(bench, join(bench.folder("library"), "claims.db"));
    for (const row of await rowsOf(bench, "library", library, inProcess))
      bench.report({ ...row, peakMb: memoryOf().peakMb });

    const near = await makeHome(bench);
    const sent = await enqueueFor(bench, near, ...loads);
    const broker = await openInProcess(near);
    for (const row of await rowsOf(
      bench,
      "broker in process",
      brokerClaimer(bench, broker, sent),
      inProcess,
    )) {
      bench.report({ ...row, peakMb: memoryOf().peakMb });
    }
    await broker.close();

    const far = await makeHome(bench);
    const keys = await enqueueFor(bench, far, ...loads);
    const served = await serve(bench, far);
    for (const row of await rowsOf(bench, "over HTTP", httpClaimer(bench, served, keys), { many: 0.27 })) {
      bench.report({ ...row, peakMb: served.peakMb(), peakLimitMb: MEMORY_LIMIT_MB });
    }
  },
};
