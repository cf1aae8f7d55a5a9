import { grantPushes } from "../src/client/index.ts";
import { type Bench, counted, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { expectDecision, interleave, timeRatio } from "./measure.ts";
import {
  directPusher,
  followingPusher,
  gatedPusher,
  pushLaps,
  type Shape,
  SMALL,
  stageAndApprove,
  startHost,
  tenfold,
} from "./repositories.ts";
import { GRANT } from "./write-commands.ts";

interface Case {
  shape: Shape;
  rounds: number;
  atMost: number;
  /** Turns off the scan for secrets, which is on by default. */
  unscanned?: true;
}

async function compare(bench: Bench, { shape, rounds, atMost, unscanned }: Case): Promise<void> {
  const upstream = await startHost(bench, "origin", shape);
  const made = await makeHome(bench, { remotes: [upstream.remote] });
  const { settings } = made.home;
  if (unscanned && settings.remotes.origin) {
    made.home.save({
      ...settings,
      remotes: { origin: { ...settings.remotes.origin, scan_for_secrets: false } },
    });
  }
  const served = await serve(bench, made);
  const { direct, gated, reviewed } = await interleave(
    {
      direct: pushLaps(bench, await directPusher(bench, upstream)),
      gated: pushLaps(bench, await gatedPusher(bench, upstream, served)),
      reviewed: pushLaps(
        bench,
        await gatedPusher(bench, upstream, served, { approve: false, land: stageAndApprove(served) }),
      ),
    },
    bench.upTo(rounds, 5),
    2,
  );
  const size = shape.branches
    ? `${counted(shape.branches)} branches`
    : `${counted(shape.files)} files and ${counted(shape.commits)} commits`;
  bench.report({ name: `direct push, ${size}`, timing: direct });
  bench.report({
    name: `approved push, ${unscanned ? "no secret scan, " : ""}${size}`,
    timing: gated,
    value: timeRatio(gated, direct),
    unit: "× a direct push",
    atMost,
    peakMb: served.peakMb(),
    peakLimitMb: MEMORY_LIMIT_MB,
  });
  bench.report({
    name: "the same, staged, reviewed and approved through the client",
    timing: reviewed,
    value: timeRatio(reviewed, direct),
    unit: "× a direct push",
  });

  // Last, since the grant would let the reviewed pushes land with no review.
  expectDecision(await grantPushes(served.owner, GRANT), "RECORDED");
  const further = bench.upTo(9, 5);
  const onTop = async (through?: Served) =>
    pushLaps(bench, await followingPusher(bench, upstream, further + 2, through));
  const following = await interleave({ direct: await onTop(), gated: await onTop(served) }, further, 2);
  bench.report({
    name: "a further push to the same branch, under a grant",
    timing: following.gated,
    value: timeRatio(following.gated, following.direct),
    unit: "× a direct push",
  });
  await served.stop();
}

export const suite: Suite = {
  async run(bench) {
    await compare(bench, { shape: SMALL, rounds: 25, atMost: 1.8 });
    await compare(bench, { shape: SMALL, rounds: 25, atMost: 1.6, unscanned: true });
    await compare(bench, { shape: { ...SMALL, branches: bench.upTo(5000) }, rounds: 9, atMost: 1.8 });
    await compare(bench, { shape: tenfold(bench), rounds: 9, atMost: 1.8 });
    await compare(bench, {
      shape: { files: bench.upTo(50_000), commits: bench.upTo(20_000) },
      rounds: 9,
      atMost: 1.8,
    });
  },
};
