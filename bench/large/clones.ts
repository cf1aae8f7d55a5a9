// Clones of a large repository for claims, against `git clone` from its host.
import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import type { Bench } from "../support/bench.ts";
import {
  durationOf,
  interleave,
  type Lap,
  timeOnce,
  timeRatio,
  times,
  timingOf,
} from "../support/measure.ts";
import { git } from "../support/processes.ts";
import { SMALL } from "../support/repositories.ts";
import { openScene, pushTo, type Scene } from "../worst-inputs/scene.ts";
import { type LargeHost, largeHost } from "./host.ts";

const AT_ONCE = 20;

const historyOf = (dir: string) => git(dir, "rev-list", "--count", "--all");

/** Times clones that are made side by side, checks that they have the host's history, and removes them. */
async function timeClones(host: LargeHost, dirs: string[], clone: (dir: string, index: number) => unknown) {
  const lap = await timeOnce(() => Promise.all(dirs.map(clone)));
  const tip = await git(host.gated, "rev-parse", "HEAD");
  for (const dir of dirs) assert.equal(await git(dir, "rev-parse", "HEAD"), tip);
  assert.equal(await historyOf(dirs[0] ?? ""), await historyOf(host.gated));
  return { lap, remove: () => Promise.all(dirs.map((dir) => rm(dir, { recursive: true }))) };
}

async function lapOf(timing: ReturnType<typeof timeClones>): Promise<Lap> {
  const { lap, remove } = await timing;
  await remove();
  return lap;
}

function plainClones(bench: Bench, host: LargeHost, count = 1) {
  const { url, options } = host.plain;
  const dirs = times(count, () => bench.folder("plain"));
  return timeClones(host, dirs, (dir) => git(dir, "clone", "--quiet", ...options, url, "."));
}

/** Sends the work, and gives what claims it. */
async function claimClones(bench: Bench, host: LargeHost, scene: Scene, count = 1) {
  const keys = times(count, () => `op-${bench.seeded.hex(16)}`);
  for (const key of keys) await scene.send(key, pushTo(key, [`src/${key}/**`]));
  const dirs = times(count, () => bench.folder("claimed"));
  return () =>
    timeClones(host, dirs, (cwd, index) =>
      scene.command("heavy", ["claim", keys[index] ?? "", "--clone", cwd], { cwd }),
    );
}

async function compareClones(bench: Bench, host: LargeHost, rounds: number): Promise<void> {
  const scene = await openScene(bench, { remotes: [host.remote] });
  const claimed = async () => lapOf((await claimClones(bench, host, scene))());
  // Sending work may begin the mirror, so that is timed too.
  const began = performance.now();
  const { remove } = await (await claimClones(bench, host, scene))();
  const ms = performance.now() - began;
  const first = timingOf([{ count: 1, ms, latencies: [ms] }]);
  await remove();
  const { plain, gated } = await interleave(
    { plain: () => lapOf(plainClones(bench, host)), gated: claimed },
    rounds,
    0,
  );
  bench.report({
    name: `The first mirror, with the first claim's clone: ${host.size}`,
    measured: `${durationOf(first)}; plain git ${durationOf(plain)}`,
  });
  bench.report({
    name: `\`waybill claim --clone\`, the mirror warm: ${host.size}`,
    measured: `${durationOf(gated)}; plain git ${durationOf(plain)}`,
    result: { value: timeRatio(gated, plain), unit: "× plain git at 80 ms", atMost: 0.5 },
    peakMb: scene.peakMb(),
  });
  await scene.stop();
}

export const smallClone = async (bench: Bench) =>
  compareClones(bench, await largeHost(bench, SMALL), bench.upTo(9));

export const largeClone = async (bench: Bench) =>
  compareClones(bench, await largeHost(bench), bench.upTo(3, 1));

export async function manyClones(bench: Bench): Promise<void> {
  const host = await largeHost(bench);
  const count = bench.upTo(AT_ONCE);
  const scene = await openScene(bench, { remotes: [host.remote] });
  await lapOf((await claimClones(bench, host, scene))());
  const claim = await claimClones(bench, host, scene, count);
  let timing: ReturnType<typeof claim> | undefined;
  await scene.watch(`${count} claims' clones at once: ${host.size}`, () => {
    timing = claim();
    return timing;
  });
  assert(timing);
  const [gated, plain] = [await lapOf(timing), await lapOf(plainClones(bench, host, count))];
  bench.report({
    name: `The same ${count} clones, until the last has ended`,
    measured: `${durationOf(timingOf([gated]))}; plain git ${durationOf(timingOf([plain]))}`,
  });
}
