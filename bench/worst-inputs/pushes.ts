// Pushes that take long to judge, to show or to arrive.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { approveReview } from "../../src/client/index.ts";
import { type Bench, counted } from "../support/bench.ts";
import type { HomeOptions } from "../support/home.ts";
import { times } from "../support/measure.ts";
import { git } from "../support/processes.ts";
import { SMALL, startHost } from "../support/repositories.ts";
import { commit, expectPush, MIB, openScene, until } from "./scene.ts";

async function withRepository(bench: Bench, settings?: HomeOptions["settings"]) {
  const upstream = await startHost(bench, SMALL);
  return { ...(await openScene(bench, { remotes: [upstream.remote], settings })), upstream };
}

async function passwords(bench: Bench): Promise<void> {
  const scene = await withRepository(bench);
  const clone = await scene.clone("urls");
  await commit(clone, [["src/urls.txt", times(45_000, (index) => `http://ab:pw${index}z@h.io\n`).join("")]]);
  await scene.watch("A push of 1 MB of URLs with passwords", () => expectPush(clone, /may hold a secret/));
}

async function globs(
  bench: Bench,
  kind: string,
  globs: string[],
  paths: string[],
  told: RegExp,
): Promise<void> {
  const scene = await withRepository(bench);
  const clone = await scene.clone("globs", globs);
  await commit(
    clone,
    paths.map((path) => [path, "x"]),
  );
  const name = `A push of ${counted(paths.length)} files under ${counted(globs.length)} ${kind} globs`;
  await scene.watch(name, () => expectPush(clone, told));
}

async function largeReview(bench: Bench): Promise<void> {
  const scene = await withRepository(bench);
  const clone = await scene.clone("large");
  const count = bench.upTo(5000);
  await commit(
    clone,
    times(count, (index) => [`src/new/${index % 50}/${index}.txt`, bench.seeded.text(4000)]),
  );
  await scene.watch(`A push of ${counted(count)} files of 4 KB, and its review`, async () => {
    await expectPush(clone, /Staged/);
    const shown = (await scene.review("large")).proposals[0]?.description;
    assert(shown?.kind === "push" && shown.overall.length === count, "the review leaves files out");
    assert(
      shown.overall.some(({ patch }) => patch.length > 4000),
      "the review shows no diff",
    );
  });
}

async function stalledUpload(bench: Bench): Promise<void> {
  const scene = await withRepository(bench);
  const clone = await scene.clone("job");
  await commit(clone, [["src/a.txt", "a"]]);
  await expectPush(clone, /Staged/);
  const url = await git(clone, "remote", "get-url", "origin");
  const authorization = /Authorization: (.*)/i.exec(
    await git(clone, "config", "--get-regexp", "extraheader"),
  )?.[1];
  const command = `${"0".repeat(40)} ${"1".repeat(40)} refs/heads/agent/job\0 report-status`;

  await scene.watch("An approval behind an upload that stalls", async () => {
    const stalled = request(`${url}/git-receive-pack`, { method: "POST", headers: { authorization } });
    let hasEnded = false;
    once(stalled, "response")
      .catch(String)
      .finally(() => {
        hasEnded = true;
      });
    stalled.write(`${(command.length + 4).toString(16).padStart(4, "0")}${command}0000PACK`);
    await sleep(1000);
    await approveReview(scene.owner, await scene.review("job"));
    assert.equal(
      await git(scene.upstream.gated, "rev-parse", "agent/job"),
      await git(clone, "rev-parse", "HEAD"),
    );
    assert(!hasEnded, "the upload ended before the approval did");
    stalled.destroy();
  });
}

async function expiringStage(bench: Bench): Promise<void> {
  // One stage fills this.
  const scene = await withRepository(bench, { limits: { staged_bytes: MIB } });
  const [first, second] = [await scene.clone("first"), await scene.clone("second")];
  for (const clone of [first, second]) await commit(clone, [["src/large.txt", bench.seeded.text(15 * MIB)]]);
  await scene.watch("A stage of 15 MiB that expires, and the push that needs its room", async () => {
    await expectPush(first, /Staged/);
    await expectPush(second, /staging_full/);
    await scene.command("owner", ["amend", "first", "--expires", "3s"]);
    await until("the stage is freed", async () => {
      const shown = await scene.owner.call("show", { key: "first" });
      return "state" in shown && !shown.staged;
    });
    await expectPush(second, /Staged/);
  });
}

export async function worstPushes(bench: Bench): Promise<void> {
  const slow = (count: number) => times(count, (index) => `**${"a*".repeat(500)}b${index}*`);
  const ordinary = times(1000, (index) => `p${index}/**/*.ts`);
  const longPaths = times(1000, (index) => `${"a".repeat(100)}${index}`);
  const manyPaths = times(bench.upTo(100_000), (index) => `p${index % 1000}/a${index}.ts`);

  await passwords(bench);
  await globs(bench, "slow", slow(100), longPaths, /time_limit_exceeded/);
  await globs(bench, "slow", slow(1000), manyPaths, /time_limit_exceeded/);
  await globs(bench, "ordinary", ordinary, manyPaths, /Staged/);
  await largeReview(bench);
  await stalledUpload(bench);
  await expiringStage(bench);
}
