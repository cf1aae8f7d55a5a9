import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { waybill } from "../support/cli.ts";
import { faultyLink } from "../support/faults.ts";
import { tryGit } from "../support/git.ts";
import { codesOf, makeWorld } from "../support/world.ts";

test("a push with the commit forgotten lands nothing, and leaves the approval for the real one", async () => {
  const world = await makeWorld();
  const work = await world.handoff("forgot", "--approve");
  expect((await tryGit(work, ["push"])).stderr).toContain("It holds no commit that main lacks");
  expect(await world.tip("agent/forgot")).toBeUndefined();
  expect(await world.stateOf("forgot")).toBe("waiting");
  const { commit } = await world.push(work, { "src/a.js": "1" });
  expect(await world.tip("agent/forgot")).toBe(commit);
});

test("a folder that cannot hold a clone costs no claim", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Do it", "--key", "it", "--push", "origin:agent/it");
  writeFileSync(join(world.dir, "file"), "");
  for (const dir of ["file", "file/work"]) {
    const { stderr } = await world.run("builder", ["claim", "it", "--clone", dir]);
    expect(stderr).toContain(`cannot clone into ${dir}: not a directory`);
  }
  await world.must("builder", "claim", "it", "--clone", "work");
});

test.each([
  ["src/", "src/**"],
  ["./src/**", "src/**"],
  ["/src/a.js", "src/a.js"],
  [".", "**"],
])("--paths %s, which can match nothing, is refused in favour of %s", async (typed, meant) => {
  const { code, stderr } = await waybill(["send", "builder", "Do it", "--paths", typed]);
  expect(code).toBe(1);
  expect(stderr).toContain(`write '${meant}'`);
});

test("a list given as one pattern, and a file given as a home, are each refused by name", async () => {
  expect((await waybill(["send", "builder", "Do it", "--paths", "src/**,docs/**"])).stderr).toContain(
    "repeat the option",
  );
  expect(
    (
      await waybill(["init", "--home", import.meta.filename, "--human", "owner", "--yes"], {
        env: { WAYBILL_PASSPHRASE: "phrase" },
      })
    ).stderr,
  ).toContain("is not an empty folder");
});

test("an outcome that could never be verified is refused when it is sent", async () => {
  const world = await makeWorld();
  for (const expected of ["https://example.com/build", "/srv/summary.md", "../summary.md"]) {
    const answer = await world.ask("owner", "send", "builder", "Do it", "--expect", expected);
    expect(codesOf(answer)).toEqual(["verifier_unknown"]);
  }
});

test("send warns of a dependency that has not been sent", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "First", "--key", "first");
  const sent = await world.ask("owner", "send", "builder", "Then", "--after", "first", "--after", "frist");
  expect(sent.code).toBe(0);
  expect(sent.stderr).toMatch(/^Warning: this waits for frist,[^\n]*\n$/);
});

test("send refuses instructions that would not reach the agent", async () => {
  const world = await makeWorld();
  writeFileSync(join(world.dir, "task.md"), "\n");
  const complaint = async (...flags) =>
    (await world.ask("owner", "send", "builder", "Do it", ...flags)).stderr;
  expect(await complaint("--task", "task.md")).toContain("task.md is empty");
  expect(await complaint("--workspace", ".")).toContain("only with --packet");
});

test("a clone that loses the broker half way is finished by the same command", async () => {
  const world = await makeWorld();
  await world.must("owner", "send", "builder", "Do it", "--key", "it", "--push", "origin:agent/it");
  const link = faultyLink();
  const env = { WAYBILL_URL: await link.via(world.broker.url) };
  const claim = () => world.run("builder", ["claim", "it", "--clone", "work"], { env });
  link.cuts = /\/files\//;
  expect((await claim()).stderr).toContain("Run the same command again");
  link.cuts = undefined;
  expect(await claim()).toMatchObject({ code: 0 });
});
