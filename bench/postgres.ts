import { fork } from "node:child_process";
import { once } from "node:events";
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
import { newDatabase } from "./databases.ts";
import { type Bench, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, openInProcess, serve } from "./home.ts";
import { interleave, type Lap, speedRatio, times } from "./measure.ts";

/** Runs durable workflows of one step, each under a key of its own. */
async function startDbos(bench: Bench, database: string): Promise<Claimer> {
  const child = fork(join(import.meta.dirname, "dbos.js"), [database]);
  const exited = once(child, "exit");
  bench.defer(() => child.kill() && exited);
  async function answer(): Promise<Lap> {
    const [message] = await Promise.race([once(child, "message"), exited]);
    if (!child.connected) throw new Error("DBOS stopped");
    return message;
  }
  await answer();
  return ({ count, inFlight }) =>
    () => {
      child.send({ keys: times(count, () => `op-${bench.seeded.hex(16)}`), inFlight });
      return answer();
    };
}

export const suite: Suite = {
  ignoresStore: true,
  async run(bench) {
    const { one, many } = loadsFor(bench);
    const loads = { one: { ...one, count: Math.ceil(one.count / 4) }, many };

    const [near, far] = [
      await makeHome(bench, { database: await newDatabase(bench) }),
      await makeHome(bench, { database: await newDatabase(bench) }),
    ];
    const [nearKeys, farKeys] = [
      await enqueueFor(bench, near, loads.one, many),
      await enqueueFor(bench, far, loads.one, many),
    ];
    const broker = await openInProcess(near);
    bench.defer(broker.close);
    const served = await serve(bench, far);
    const ways = {
      library: await libraryClaimer(bench, await newDatabase(bench)),
      "broker in process": brokerClaimer(bench, broker, nearKeys),
      "over HTTP": httpClaimer(bench, served, farKeys),
    };

    const dbos = await startDbos(bench, await newDatabase(bench));
    for (const load of [loads.one, loads.many]) {
      const how = load === many ? `${MANY} in flight` : "one at a time";
      const ours = Object.fromEntries(Object.entries(ways).map(([way, claimer]) => [way, claimer(load)]));
      const { peer, ...timings } = await interleave({ peer: dbos(load), ...ours }, ROUNDS);
      bench.report({ name: `DBOS, a workflow of one step, ${how}`, timing: peer });
      for (const [way, timing] of Object.entries<typeof peer>(timings)) {
        bench.report({
          name: `claim and receipt, ${way}, ${how}`,
          timing,
          value: speedRatio(timing, peer),
          unit: "× DBOS",
          ...(load === many && { atLeast: 3 }),
          ...(load === many &&
            way === "over HTTP" && { peakMb: served.peakMb(), peakLimitMb: MEMORY_LIMIT_MB }),
        });
      }
    }
  },
};
