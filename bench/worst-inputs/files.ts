// Hand-ins as large as the limit allows, and larger.
import assert from "node:assert/strict";
import { DatabaseSync } from "@photostructure/sqlite";
import { encodeFiles, fetchFile } from "../../src/client/index.ts";
import type { Bench } from "../support/bench.ts";
import { expectDecision, times } from "../support/measure.ts";
import { MIB, openScene, type Scene } from "./scene.ts";

type Held = Awaited<ReturnType<Scene["claim"]>>;

async function handIn({ heavy }: Scene, held: Held, content: Buffer): Promise<void> {
  const files = encodeFiles([{ path: "out.bin", content }]);
  expectDecision(await heavy.call("complete", { ...held, files }), "RECORDED");
}

async function expectKept({ owner }: Scene, { key }: Held, content: Buffer): Promise<void> {
  const shown = await owner.call("show", { key });
  const file = "handed_in" in shown && shown.handed_in?.[0];
  assert(file && content.equals(await fetchFile(owner, key, file)), `${key} has not kept its file`);
}

function storedBytes({ home }: Scene): number {
  const ledger = new DatabaseSync(home.path(home.settings.database), { readOnly: true });
  const { bytes } = ledger.prepare("select total(length(body)) as bytes from waybill_blobs").get();
  ledger.close();
  return Number(bytes);
}

async function fiveInTurn(bench: Bench): Promise<void> {
  const scene = await openScene(bench);
  const [held, before] = [await scene.claim("job"), storedBytes(scene)];
  await scene.watch("One file of 15 MiB, handed in five times", async () => {
    for (const content of times(5, () => bench.seeded.bytes(15 * MIB))) await handIn(scene, held, content);
    assert.equal(Math.round((storedBytes(scene) - before) / (15 * MIB)), 1, "exactly one copy is to be kept");
  });
}

async function twelveAtOnce(bench: Bench): Promise<void> {
  const scene = await openScene(bench);
  const jobs = await Promise.all(
    times(12, async (index) => [await scene.claim(`job-${index}`), bench.seeded.bytes(15 * MIB)] as const),
  );
  const greedy = await scene.claim("too-large");
  await scene.watch("Twelve hand-ins of 15 MiB at once and one of 40 MiB, then read back", async () => {
    await Promise.all([
      ...jobs.map((job) => handIn(scene, ...job)),
      assert.rejects(handIn(scene, greedy, Buffer.alloc(40 * MIB)), /limits\.attachment_bytes/),
    ]);
    await Promise.all(jobs.map((job) => expectKept(scene, ...job)));
  });
}

export async function worstFiles(bench: Bench): Promise<void> {
  await fiveInTurn(bench);
  await twelveAtOnce(bench);
}
