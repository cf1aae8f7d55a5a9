import { randomBytes } from "node:crypto";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { git, tryGit } from "../../support/git.ts";
import { codesOf, eventually, makeWorld } from "../../support/world.ts";

function blobBytes(world) {
  const ledger = new DatabaseSync(join(world.home, "ledger.sqlite"), { readOnly: true });
  const sizes = ledger.prepare("select * from waybill_blobs").all().flatMap(Object.values);
  ledger.close();
  return sizes.reduce((sum, each) => sum + each.length, 0);
}

test("a file that is handed in again replaces its earlier copy, and all of them have a limit", async () => {
  const size = 200_000;
  const world = await makeWorld({ settings: { limits: { attachment_bytes: size } } });
  await world.must("owner", "send", "builder", "Write it", "--key", "job");
  const claim_token = `ct_${"a".repeat(32)}`;
  await world.client("builder").call("claim", { key: "job", claim_token });
  const handIn = (path, base64 = randomBytes(size).toString("base64")) =>
    world.client("builder").call("complete", { key: "job", claim_token, files: [{ path, base64 }] });
  for (let copies = 0; copies < 5; copies++)
    expect(await handIn("out.bin")).toMatchObject({ result: "done" });
  expect(Math.floor(blobBytes(world) / size)).toBe(1);
  const [{ sha256 }] = (await world.show("job")).handed_in;
  expect(atob((await world.client("owner").call("file", { key: "job", sha256 })).base64).length).toBe(size);

  for (let others = 1; others < 10; others++) expect((await handIn(`${others}.bin`)).result).toBe("done");
  expect(codesOf(await handIn("one-too-many.bin"))).toEqual(["limit_exceeded"]);
});

test("a stage is freed when its handoff expires, and can be pushed again after an amendment", async () => {
  const world = await makeWorld({ settings: { limits: { staged_bytes: 100 } } });
  const [first, second] = [await world.handoff("first"), await world.handoff("second")];
  await world.push(first, { "src/a.txt": "a" });
  expect((await world.push(second, { "src/b.txt": "b" })).stderr).toContain("staging_full");
  await world.must("owner", "amend", "first", "--expires", "5s");
  await eventually(async () => !(await world.show("first")).staged);
  expect(codesOf((await world.show("first")).notice)).toEqual(["handoff_expired"]);
  expect((await tryGit(second, ["push"])).stderr).toContain("Staged");
  await world.must("owner", "cancel", "second");
  await world.must("owner", "amend", "first", "--expires", "1d");
  expect((await tryGit(first, ["push"])).stderr).toContain("Staged");
});

test("an upload that stalls holds up neither an approval nor the next push", async () => {
  const world = await makeWorld();
  const work = await world.handoff("job", "--pushes", "2");
  const { commit } = await world.push(work, { "src/a.txt": "a" });
  const url = await git(work, "remote", "get-url", "origin");
  const [, authorization] = /Authorization: (.*)/i.exec(
    await git(work, "config", "--get-regexp", "extraheader"),
  );
  const command = `${"0".repeat(40)} ${"1".repeat(40)} refs/heads/agent/job\0 report-status`;
  const stalled = request(`${url}/git-receive-pack`, { method: "POST", headers: { authorization } });
  onTestFinished(() => stalled.destroy());
  let hasEnded = false;
  for (const event of ["error", "response"])
    stalled.on(event, () => {
      hasEnded = true;
    });
  await new Promise((sent) =>
    stalled.write(`${(command.length + 4).toString(16).padStart(4, "0")}${command}0000PACK`, sent),
  );

  await world.must("owner", "approve", "job", "--commit", commit);
  expect((await world.push(work, { "src/b.txt": "b" })).stderr).toContain("Staged");
  expect(hasEnded).toBe(false);
});
