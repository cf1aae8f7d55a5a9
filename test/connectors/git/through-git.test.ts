import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commitFiles, git, quarantinesLeftIn, tryGit } from "../../support/git.ts";
import { BRANCH, clone, httpProject, project, serve, tipIn } from "./harness.ts";

const REFSPEC = `HEAD:refs/heads/${BRANCH}`;

describe.each([
  ["by path", () => project({ branch: "trunk" })],
  ["over HTTP", () => httpProject({}, { branch: "trunk" })],
])("real git, with an upstream %s", (_, setUp) => {
  test.each([0, 2])("clones, pushes twice and sees its own push, in protocol %i", async (version) => {
    const { remote, bare } = await setUp();
    const url = await serve(remote);
    const work = await clone(url, "--config", `protocol.version=${version}`);
    expect(await git(work, "branch", "--show-current")).toBe("trunk");
    for (const content of ["one", "two"]) {
      const commit = await commitFiles(work, { "src/app.js": content });
      await git(work, "push", "origin", REFSPEC);
      expect(await tipIn(bare)).toBe(commit);
      expect(await remote.observe(BRANCH, commit)).toEqual({ landed: true, tip: commit });
      expect(await git(await clone(url, "--branch", BRANCH), "rev-parse", "HEAD")).toBe(commit);
    }
    await git(bare, "fsck", "--strict");
    expect(quarantinesLeftIn(remote.cacheDir)).toEqual([]);
  });

  test("fetches what the upstream has now: new commits, tags and deletions", async () => {
    const { remote, work: other } = await setUp();
    await git(other, "push", "origin", "HEAD:refs/heads/gone");
    const work = await clone(await serve(remote));
    const commit = await commitFiles(other, { "new.txt": "new" });
    await git(other, "tag", "--annotate", "--message", "First", "v1");
    await git(other, "push", "origin", "HEAD:trunk", "v1", ":gone");
    await git(work, "fetch", "--prune");
    expect(await git(work, "rev-parse", "origin/trunk", "v1^{}")).toBe(`${commit}\n${commit}`);
    expect(await git(work, "branch", "--remotes")).not.toContain("gone");
  });

  test("pushes from a shallow clone, with a pack large enough for git's probe", async () => {
    const { remote, bare, work: other } = await setUp();
    await commitFiles(other, { "a.txt": "a" });
    await git(other, "push", "origin", "HEAD:trunk");
    const work = await clone(await serve(remote), "--depth=1");
    await commitFiles(other, { "b.txt": "b" });
    await git(other, "push", "origin", "HEAD:trunk");
    const commit = await commitFiles(work, { "large.bin": randomBytes(3 * 2 ** 20) });
    await git(work, "push", "origin", REFSPEC);
    expect(await tipIn(bare)).toBe(commit);
  });

  test("goes on when the cache is deleted between any two commands", async () => {
    const { remote, bare } = await setUp();
    const work = await clone(await serve(remote));
    const commit = await commitFiles(work, { "a.txt": "a" });
    for (const command of [["fetch"], ["push", "origin", REFSPEC], ["fetch"]]) {
      rmSync(remote.cacheDir, { recursive: true });
      await git(work, ...command);
    }
    expect(await tipIn(bare)).toBe(commit);
  });
});

test("git is not told that a branch is up to date once the upstream has lost it", async () => {
  const { remote, bare } = await httpProject();
  const work = await clone(await serve(remote));
  const commit = await commitFiles(work, { "a.txt": "a" });
  await git(work, "push", "origin", REFSPEC);
  expect((await tryGit(work, ["push", "origin", REFSPEC])).stderr).toContain("Everything up-to-date");
  await git(bare, "branch", "-D", BRANCH);
  await git(work, "push", "origin", REFSPEC);
  expect(await tipIn(bare)).toBe(commit);
});

test("a refusal reaches git with its note, push options reach the broker, and nothing refused can be fetched", async () => {
  const { remote, bare } = await project();
  const url = await serve(remote, ({ paths }, { options }) => `not ${paths} with ${options}`);
  const work = await clone(url);
  const commit = await commitFiles(work, { "secret.txt": "refused" });
  const { code, stderr } = await tryGit(work, ["push", "-o", "wait", "-o", "x=1", "origin", REFSPEC]);
  expect(code).toBe(1);
  expect(stderr).toContain("remote: Refused.");
  expect(stderr).toMatch(/\[remote rejected\].*\(not secret\.txt with wait,x=1\)/);
  expect(await tipIn(bare)).toBe("");
  expect((await tryGit(await clone(url), ["fetch", "origin", commit])).stderr).toContain("not our ref");
});

test("several refs in one push each hear why", async () => {
  const { remote, work } = await project();
  const { stderr } = await tryGit(work, ["push", await serve(remote), REFSPEC, "HEAD:refs/tags/v1"]);
  expect(stderr.match(/\(one branch a push\)/g)).toHaveLength(2);
});

test("a push over the size limit is told so, though the broker stopped reading it", async () => {
  const { remote, work } = await project({}, { limits: { packBytes: 2 ** 20 } });
  await commitFiles(work, { "large.bin": randomBytes(4 * 2 ** 20) });
  const { stderr } = await tryGit(work, ["push", await serve(remote), REFSPEC]);
  expect(stderr).toContain("(pack_too_large: the push is over the limit of 1 MiB)");
});

test("an agent that is behind the default branch does not send the whole history", async () => {
  const files = { "history.bin": randomBytes(2 ** 18) };
  const { remote, work: other } = await project({ files }, { limits: { packBytes: 2 ** 17 } });
  const work = await clone(await serve(remote));
  await commitFiles(other, { "moved.txt": "on" });
  await git(other, "push", "origin", "HEAD:main");
  await commitFiles(work, { "a.txt": "a" });
  expect((await tryGit(work, ["push", "origin", REFSPEC])).code).toBe(0);
});

test("the usual push is a listing, the swap and a listing on kept connections, and joins the mirror unfetched", async () => {
  const { remote, host, server } = await httpProject();
  const work = await clone(await serve(remote));
  let connections = 0;
  server.on("connection", () => connections++);
  for (const content of ["one", "two"]) {
    const commit = await commitFiles(work, { "a.txt": content });
    host.requests.length = 0;
    await git(work, "push", "origin", REFSPEC);
    await remote.observe(BRANCH, commit);
    const services = host.requests.map((request) => request.split("/").at(-1));
    // A busy machine can outlast the tips' freshness, which costs one more listing.
    expect(services.join(" ")).toMatch(/^(git-upload-pack ){1,2}git-receive-pack git-upload-pack$/);
  }
  expect(connections).toBeLessThanOrEqual(2);
  expect(await git(join(remote.cacheDir, "mirror.git"), "rev-parse", BRANCH)).toBe(
    await git(work, "rev-parse", "HEAD"),
  );
});
