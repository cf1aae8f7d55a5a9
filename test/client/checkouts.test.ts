import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, tryGit } from "../support/git.ts";
import { makeWorld } from "../support/world.ts";

test("handoffs that are open in one checkout each keep their remote and their task", async () => {
  const world = await makeWorld();
  const work = await world.handoff("one", "--approve");
  async function claimHere(key) {
    const terms = ["--key", key, "--push", `origin:agent/${key}`, "--paths", "src/**", "--approve"];
    if (key !== "one") await world.must("owner", "send", "builder", `Do ${key}`, ...terms);
    return (await world.run("builder", ["claim", key, "--here", "--json"], { cwd: work })).json.checkout;
  }
  const checkouts = { two: await claimHere("two"), three: await claimHere("three") };
  expect(readFileSync(join(work, ".git/waybill/task.md"), "utf8")).toBe("Do one");
  for (const key of ["one", "three"]) {
    await git(work, "switch", `agent/${key}`);
    const { commit } = await world.push(work, { "src/a.js": key });
    expect(await world.tip(`agent/${key}`)).toBe(commit);
  }
  for (const [key, { files }] of Object.entries(checkouts))
    expect(readFileSync(join(files, "task.md"), "utf8")).toBe(`Do ${key}`);
  expect((await claimHere("four")).remote).toBe("origin");
  await git(work, "switch", "agent/two");
  expect((await world.push(work, { "src/a.js": "two" })).stderr).toContain("Landed");
});

test("a folder named in --paths is covered, and a name that may be one is pointed out", async () => {
  const world = await makeWorld();
  for (const folder of ["lib", "vendored"]) mkdirSync(join(world.dir, folder));
  writeFileSync(join(world.dir, ".gitmodules"), '[submodule "vendored"]\n\tpath = vendored\n');
  symlinkSync("lib", join(world.dir, "link"));
  const single = ["docs", "notes.md", "vendored", "link"];
  const paths = ["lib", ...single].flatMap((path) => ["--paths", path]);
  const { stderr } = await world.run("owner", [
    "send",
    "builder",
    "x",
    "--key",
    "x",
    "--push",
    "origin:agent/x",
    ...paths,
  ]);
  expect((await world.show("x")).brief.owned_paths).toEqual(["lib/**", ...single]);
  expect(stderr.trim().split("\n")).toEqual([
    "lib is a folder, so it is taken as 'lib/**'.",
    "Warning: docs covers one file of that name. If it is a folder, write 'docs/**'.",
  ]);
});

test("a branch whose name means something in git's configuration stays a name", async () => {
  const world = await makeWorld();
  const branch = 'agent/a"]#;b';
  const work = await world.handoff("odd", "--push", `origin:${branch}`, "--approve");
  const { commit } = await world.push(work, { "src/a.js": "1" });
  expect(await world.tip(branch)).toBe(commit);
});

test("a push to the base is refused, and never said to be up to date", async () => {
  const world = await makeWorld();
  const work = await world.handoff("base");
  const { code, stderr } = await tryGit(work, ["push", "origin", "HEAD:refs/heads/main"]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("effect_not_planned")]);
});
