// Clones for which the broker must first copy the whole repository.
import assert from "node:assert/strict";
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Bench } from "../support/bench.ts";
import { git } from "../support/processes.ts";
import { listen, startHost, type Upstream } from "../support/repositories.ts";
import { openScene, pushTo } from "./scene.ts";

const SHAPE = { files: 5000, commits: 2000 };
const SLOW_BYTES_A_SECOND = 400_000;

async function expectWhole(clone: string, { gated }: Upstream): Promise<void> {
  assert.equal(await git(clone, "rev-parse", "HEAD"), await git(gated, "rev-parse", "main"));
  await git(clone, "fsck");
}

async function damagedMirror(bench: Bench, upstream: Upstream): Promise<void> {
  const scene = await openScene(bench, { remotes: [upstream.remote] });
  await scene.clone("before");
  const files = readdirSync(scene.home.dir, { recursive: true, encoding: "utf8" });
  const pack = join(scene.home.dir, files.find((file) => /mirror\.git.*\.pack$/.test(file)) ?? "no pack");
  const bytes = readFileSync(pack);
  const middle = Math.floor(bytes.length / 2);
  chmodSync(pack, 0o600);
  writeFileSync(pack, bytes.fill(0, middle, middle + 64));
  await scene.watch("A clone from a damaged mirror", async () => {
    await expectWhole(await scene.clone("after"), upstream);
    assert.match(scene.errors.splice(0).join(), /damaged/);
  });
}

async function slowFirstMirror(bench: Bench, upstream: Upstream): Promise<void> {
  const throttled = await listen(bench, (incoming, response) => {
    const { method, headers } = incoming;
    const onward = request(upstream.url + incoming.url, { method, headers }, async (answer) => {
      const [body, step] = [await buffer(answer), SLOW_BYTES_A_SECOND / 10];
      response.writeHead(answer.statusCode ?? 502, answer.headers);
      for (let at = 0; at < body.length; at += step) {
        response.write(body.subarray(at, at + step));
        await sleep(100);
      }
      response.end();
    });
    incoming.pipe(onward);
  });
  const scene = await openScene(bench, { remotes: [{ ...upstream.remote, url: `${throttled}/gated.git` }] });
  const clone = bench.folder("clone");
  await scene.watch(`A first mirror that arrives at ${SLOW_BYTES_A_SECOND / 1000} KB a second`, async () => {
    await scene.send("first", pushTo("first"));
    const { stderr } = await scene.command("heavy", ["claim", "first", "--clone", clone], { cwd: clone });
    assert.match(stderr, /copying the repository/);
    await expectWhole(clone, upstream);
  });
}

export async function worstMirrors(bench: Bench): Promise<void> {
  const upstream = await startHost(bench, SHAPE);
  await damagedMirror(bench, upstream);
  await slowFirstMirror(bench, upstream);
}
