import { type Bench, counted } from "../support/bench.ts";
import { makeHome, serve } from "../support/home.ts";
import { durationOf, interleave, timeRatio } from "../support/measure.ts";
import { directPusher, gatedPusher, type Pusher } from "../support/pushing.ts";
import { pathOf, type Shape, SMALL, startHost } from "../support/repositories.ts";

/** A small push to a repository of this shape, against the same push with no broker. */
export async function comparePushes(bench: Bench, shape: Shape, rounds: number): Promise<void> {
  const upstream = await startHost(bench, shape);
  const served = await serve(bench, await makeHome(bench, { remotes: [upstream.remote] }));
  const smallPush = (push: Pusher) => () => push({ [pathOf(0)]: bench.seeded.text(1024) });
  const { direct, gated } = await interleave(
    {
      direct: smallPush(await directPusher(bench, upstream)),
      gated: smallPush(await gatedPusher(bench, upstream, served)),
    },
    bench.upTo(rounds, 5),
    2,
  );
  const size = Object.entries(shape).map(([what, count]) => `${counted(count)} ${what}`);
  bench.report({
    name: `An approved push on loopback: ${size.join(", ")}`,
    measured: durationOf(gated),
    result: { value: timeRatio(gated, direct), unit: "× a direct push", atMost: 1.9 },
    peakMb: served.peakMb(),
  });
  await served.stop();
}

export const approvedPush = (bench: Bench) => comparePushes(bench, SMALL, 25);
