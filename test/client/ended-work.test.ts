import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git } from "../support/git.ts";
import { makeWorld } from "../support/world.ts";

test("no remote of claim --here is left when its work ends", async () => {
  const world = await makeWorld();
  const cwd = world.repo.work;
  const here = async (name, ...args) => (await world.run(name, [...args, "--json"], { cwd })).json;
  const remotes = async () => (await git(cwd, "remote")).split("\n");
  const places = {};
  for (const key of ["one", "two", "three"]) {
    const terms = ["--key", key, "--push", `origin:agent/${key}`, "--paths", "src/**", "--approve"];
    await world.must("owner", "send", "builder", `Do ${key}`, ...terms);
    places[key] = (await here("builder", "claim", key, "--here")).checkout;
  }
  expect(await remotes()).toHaveLength(4);

  await here("owner", "cancel", "one");
  expect(await remotes()).toEqual(["origin", places.two.remote, places.three.remote]);

  await world.client("owner").call("cancel", { key: "two" });
  await world.push(cwd, { "src/a.js": "1" });
  await here("builder", "wait", "three");
  expect(await remotes()).toEqual(["origin"]);
  expect(await git(cwd, "for-each-ref", "refs/remotes/waybill*")).toBe("");
  expect(readFileSync(join(cwd, ".git/config"), "utf8")).not.toMatch(/\/git\/(one|two)\//);

  // Finished work can be given another push, and that still goes through the broker.
  await world.must("owner", "amend", "three", "--pushes", "2");
  expect((await world.push(cwd, { "src/a.js": "2" })).stderr).toContain("staged: waiting for");
});
