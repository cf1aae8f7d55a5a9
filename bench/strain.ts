// Pushes that could hurt the broker's other work: one to an upstream that does not answer, and a very large one.
import { httpClaimer } from "./claiming.ts";
import { enqueue } from "./fill.ts";
import { type Bench, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, serve } from "./home.ts";
import { type Contender, interleave, timeRatio, times, timingOf } from "./measure.ts";
import {
  directPusher,
  gatedPusher,
  type Pusher,
  pushLaps,
  SMALL,
  smallChange,
  startHost,
} from "./repositories.ts";

/** No delay, but for the noise between two laps. */
const UNDELAYED = 1.25;

async function slowUpstream(bench: Bench): Promise<void> {
  const [rounds, count] = [bench.upTo(9, 5), bench.upTo(100, 20)];
  const [healthy, slow] = [await startHost(bench, "origin", SMALL), await startHost(bench, "slow", SMALL)];
  const made = await makeHome(bench, { remotes: [healthy.remote, slow.remote] });
  const keys = await enqueue(bench, made, 2 * (rounds + 1) * count);
  const served = await serve(bench, made);
  const toSlow = await gatedPusher(bench, slow, served);

  const besideStall = (contender: Contender) => async () => {
    const push = await toSlow(smallChange(bench.seeded));
    const { reached, resume } = slow.stall();
    const stalled = push();
    await Promise.race([reached, stalled]);
    const lap = await contender().finally(resume);
    await stalled;
    return lap;
  };
  const others = {
    "claim over HTTP": httpClaimer(bench, served, keys)({ count, inFlight: 1 }),
    "push to another remote": pushLaps(bench, await gatedPusher(bench, healthy, served)),
  };
  for (const [name, alone] of Object.entries(others)) {
    const timings = await interleave({ alone, beside: besideStall(alone) }, rounds);
    bench.report({
      name: `${name}, while an upstream holds a push`,
      timing: timings.beside,
      value: timeRatio(timings.beside, timings.alone),
      unit: "× its usual time",
      atMost: UNDELAYED,
    });
  }
  await served.stop();
}

async function largePush(bench: Bench): Promise<void> {
  const megabytes = bench.upTo(200);
  const upstream = await startHost(bench, "origin", SMALL);
  const served = await serve(bench, await makeHome(bench, { remotes: [upstream.remote] }));
  // Random bytes do not compress, so the pack is as large as the files.
  const files = times(10, (index) => [`src/0/0/large-${index}.bin`, bench.seeded.bytes(megabytes * 100_000)]);
  const timed = async (pusher: Pusher) => timingOf([await (await pusher(Object.fromEntries(files)))()]);
  const direct = await timed(await directPusher(bench, upstream));
  const timing = await timed(await gatedPusher(bench, upstream, served));
  bench.report({
    name: `push ${megabytes} MB`,
    timing,
    value: timeRatio(timing, direct),
    unit: "× a direct push",
    peakMb: served.peakMb(),
    peakLimitMb: MEMORY_LIMIT_MB,
  });
}

export const suite: Suite = {
  async run(bench) {
    await slowUpstream(bench);
    await largePush(bench);
  },
};
