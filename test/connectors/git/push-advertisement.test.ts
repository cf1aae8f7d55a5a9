import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { BRANCH, clone, httpProject, serve, tipIn } from "./harness.ts";

test("a branch that somebody made since the last fetch is judged by its live tip", async () => {
  const setting = await httpProject();
  const work = await clone(await serve(setting.remote));
  const theirs = await commitFiles(setting.work, { "theirs.txt": "theirs" });
  await git(setting.work, "push", "origin", BRANCH);
  await commitFiles(work, { "ours.txt": "ours" });
  expect((await tryGit(work, ["push", "origin", `HEAD:refs/heads/${BRANCH}`])).stderr).toContain(
    "non_fast_forward",
  );
  expect(await tipIn(setting.bare)).toBe(theirs);
});

test("git is never told that a branch which has gone from the upstream is up to date", async () => {
  const setting = await httpProject();
  const work = await clone(await serve(setting.remote));
  const commit = await commitFiles(work, { "ours.txt": "ours" });
  for (let pushes = 0; pushes < 2; pushes++) {
    await git(work, "push", "origin", `HEAD:refs/heads/${BRANCH}`);
    expect(await tipIn(setting.bare)).toBe(commit);
    await git(setting.bare, "update-ref", "-d", `refs/heads/${BRANCH}`);
  }
});

test("only one advertisement at a time goes ahead of an upstream that has not answered", async () => {
  const { remote, host } = await httpProject();
  await remote.advertisePush([BRANCH], []);
  const held = [];
  host.intercept = (_request, _response, pass) => held.push(pass);
  await remote.advertisePush([BRANCH], []);
  const second = remote.advertisePush([BRANCH], []);
  expect(await Promise.race([second, sleep(200, "waiting")])).toBe("waiting");
  host.intercept = undefined;
  for (const pass of held) pass();
  await second;
});
