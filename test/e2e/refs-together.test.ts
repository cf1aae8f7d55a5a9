// Where rewrites, tags, deletions and submodules meet each other, an amendment and a pull request.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { amendHandoff, approveReview } from "../../src/client/index.ts";
import { listSubmodules } from "../../src/client/submodules.ts";
import { hubWorld } from "../support/effect-worlds.ts";
import { commitFiles, git, tryGit } from "../support/git.ts";
import { approve, land } from "../support/refs.ts";
import { codesOf, makeWorld } from "../support/world.ts";

const stagedPins = async (world, key) => ((await world.show(key)).staged ?? []).map(({ pins }) => pins);

test("an amendment gives finished work a rewrite and tags, and nothing that was kept is dropped unsaid", async () => {
  const world = await makeWorld();
  const work = await world.handoff("old", "--no-rewrite", "--no-lfs", "--approve");
  const push = async (...args) => (await tryGit(work, ["push", ...args])).stderr;
  const amend = (...flags) => world.run("owner", ["amend", "old", ...flags]);
  await world.push(work, { "src/a.js": "1" });
  expect((await amend("--rewrite")).stderr).toContain("plan another beside it, with --pushes 2");

  await amendHandoff(world.client("owner"), "old", { pushes: 2 });
  await git(work, "commit", "--quiet", "--amend", "--message", "Reworded");
  const commit = await git(work, "rev-parse", "HEAD");
  expect(await push("--force")).toContain("waybill amend old --rewrite");
  expect((await amend("--rewrite", "--tag", "v*")).stdout).toContain("A push may rewrite or delete");
  expect((await amend("--tag", "v*")).stdout).toContain("has these terms already");

  for (const tag of ["v1", "v2"]) await git(work, "tag", "--annotate", "--message", tag, tag);
  const both = await push("--force", "--follow-tags");
  expect(both).toMatch(/v1 -> v1 \(staged[\s\S]*v2 -> v2 \(effect_not_planned\)/);
  expect(both).toContain("beside the staged v1");

  await amend("--lfs", "--tag", "v*", "--tag", "v*");
  expect(await push("origin", "v2", "v1")).not.toContain("Refused");
  const staged = await stagedPins(world, "old");
  expect(staged.map(({ tag, branch }) => tag ?? branch).sort()).toEqual(["agent/old", "v1", "v2"]);
  await land(world, "old");
  expect(await git(world.repo.bare, "rev-parse", "agent/old", "v1^{}", "v2^{}")).toBe(
    [commit, commit, commit].join("\n"),
  );
  expect(await world.stateOf("old")).toBe("verified");
});

test("a submodule that is amended away closes, although a push that has landed still names it", async () => {
  const world = await makeWorld();
  const { origin } = JSON.parse(readFileSync(join(world.home, "waybill.json"), "utf8")).remotes;
  world.configure({ remotes: { origin, lib: { ...origin, url: origin.url.replace("project", "lib") } } });
  await world.moveUpstream("main", { ".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../lib.git\n' });
  const work = await world.handoff("sub", "--pushes", "2", "--approve");
  const url = await git(work, "remote", "get-url", "origin");
  const token = /Bearer ([^"]+)/.exec(readFileSync(join(work, ".git/config"), "utf8"))?.[1] ?? "";
  const opened = async () => (await listSubmodules(url, token)).map(({ remote }) => remote);
  await commitFiles(work, { "src/a.js": "1" });
  await git(work, "push");
  expect(await opened()).toEqual(["lib"]);
  expect((await world.run("owner", ["amend", "sub", "--no-submodules"])).stdout).toContain("no submodule");
  expect(await opened()).toEqual([undefined]);
});

test("no pull request follows a deletion, and a tag that is approved with one lands first", async () => {
  const { world, hub } = await hubWorld();
  const work = await world.handoff("gone", "--pr", "--tag", "kept/*");
  const owner = world.client("owner");
  const staged = async () => ((await world.show("gone")).staged ?? []).map(({ action }) => action).sort();
  const { commit } = await world.push(work, { "src/a.js": "1" });
  const review = await owner.call("review", { key: "gone" });
  await approveReview(owner, { ...review, proposals: review.proposals.slice(0, 1) });
  expect(await staged()).toEqual(["pull-request"]);

  await git(work, "tag", "kept/gone");
  await tryGit(work, ["push", "origin", ":agent/gone", "kept/gone"]);
  expect(await staged()).toEqual(["push-2", "tag"]);
  await land(world, "gone");
  expect(await git(world.repo.bare, "rev-parse", "kept/gone")).toBe(commit);
  expect([await world.tip("agent/gone"), await staged(), hub.pulls]).toEqual([undefined, [], []]);

  await world.push(work, { "src/a.js": "2" });
  expect(await staged()).toEqual(["pull-request", "push-3"]);
});

test("a tag needs as many approvers as every push does", async () => {
  const world = await makeWorld({ humans: ["owner", "second"] });
  const quorums = [{ approvers: 2, actions: ["git_push"] }];
  await world.editRegistry(({ policy }) => Object.assign(policy, { quorums }));
  const work = await world.handoff("release", "--tag", "v*");
  await git(work, "tag", "v1");
  await tryGit(work, ["push", "origin", "v1"]);
  expect(codesOf(await approve(world, "release"))).toContain("quorum_not_met");
  expect(await git(world.repo.bare, "tag")).toBe("");
});
