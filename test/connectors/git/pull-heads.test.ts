import { expect, test } from "vitest";
import { commitFiles, git, tryGit } from "../../support/git.ts";
import { clone, httpProject, open, project, serve } from "./harness.ts";

const opening = (remote, opensForge) => ({
  ...remote,
  serveFetch: (request, protocol) => remote.serveFetch(request, protocol, opensForge),
});

/** A commit that only a pull request's ref reaches, as from a fork. */
async function pullRequest({ work }, number) {
  const commit = await commitFiles(work, { [`${number}.txt`]: "From a fork\n" });
  await git(work, "push", "origin", `HEAD:refs/pull/${number}/head`);
  return commit;
}

test.each([
  ["by path", project],
  ["over HTTP", httpProject],
])(
  "the head of a pull request is fetched by name %s, and only with access to the forge",
  async (_, setUp) => {
    const setting = await setUp();
    const [first, twelfth] = [await pullRequest(setting, 1), await pullRequest(setting, 12)];
    const [opened, closed] = [await serve(opening(setting.remote, true)), await serve(setting.remote)];
    const work = await clone(opened);
    expect(await git(work, "ls-remote", "origin")).not.toContain("refs/pull");
    await git(work, "fetch", "origin", "pull/1/head:first", "main");
    expect(await git(work, "rev-parse", "first")).toBe(first);
    expect((await tryGit(work, ["cat-file", "-e", twelfth])).code).not.toBe(0);
    expect((await tryGit(work, ["fetch", "origin", "pull/7/head"])).stderr).toContain(
      "couldn't find remote ref",
    );

    const other = await clone(closed);
    expect((await tryGit(other, ["fetch", "origin", "pull/1/head"])).stderr).toContain("forge_not_granted");
    expect((await tryGit(other, ["fetch", "origin", first])).stderr).toContain("not our ref");
  },
);

test("a broker that did not list a head serves it, until the upstream drops it", async () => {
  const setting = await project();
  const commit = await pullRequest(setting, 3);
  const url = await serve(opening(open(setting.bare), true));
  const [early, late] = [await clone(url), await clone(url)];
  await git(early, "fetch", "origin", commit);
  await git(setting.bare, "update-ref", "refs/pull/3/head", setting.head);
  expect((await tryGit(late, ["fetch", "origin", commit])).stderr).toContain("not our ref");
});
