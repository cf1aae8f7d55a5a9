import { type Bench, counted, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, serve } from "./home.ts";
import { interleave, timeRatio } from "./measure.ts";
import { directPusher, gatedPusher, pushLaps, type Shape, SMALL, startHost } from "./repositories.ts";

async function compare(bench: Bench, shape: Shape, rounds: number, atMost: number): Promise<void> {
  const upstream = await startHost(bench, "origin", shape);
  const served = await serve(bench, await makeHome(bench, { remotes: [upstream.remote] }));
  const { direct, gated } = await interleave(
    {
      direct: pushLaps(bench, await directPusher(bench, upstream)),
      gated: pushLaps(bench, await gatedPusher(bench, upstream, served)),
    },
    bench.upTo(rounds, 5),
    2,
  );
  const size = `${counted(shape.files)} files and ${counted(shape.commits)} commits`;
  bench.report({ name: `direct push, ${size}`, timing: direct });
  bench.report({
    name: `push approved beforehand, ${size}`,
    timing: gated,
    value: timeRatio(gated, direct),
    unit: "× a direct push",
    atMost,
    peakMb: served.peakMb(),
    peakLimitMb: MEMORY_LIMIT_MB,
  });
  await served.stop();
}

export const suite: Suite = {
  async run(bench) {
    await compare(bench, SMALL, 31, 1.6);
    await compare(bench, { files: bench.upTo(50_000), commits: bench.upTo(20_000) }, 9, 2);
  },
};
