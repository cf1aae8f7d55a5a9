// Rebases, tags and deletions through a broker to a real Gitea, with each git on both sides, and with other clients.
import { execFile } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import isomorphic from "isomorphic-git";
import http from "isomorphic-git/http/node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { commitFiles, GIT_ENV, git, tempFolder } from "../support/git.ts";
import { lacksGitTools, NEWEST_GIT_PATH, SYSTEM_GIT_PATH } from "../support/git-tools.ts";
import { lacksGitea, startGitea } from "../support/gitea.ts";
import { approve, cloneFor, land, proposalOf } from "../support/refs.ts";
import { grantTicketless } from "../support/ticketless.ts";
import { codesOf, makeWorld } from "../support/world.ts";

describe.skipIf(lacksGitea || lacksGitTools)("a real Gitea", () => {
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  beforeAll(async () => {
    gitea = await startGitea();
  });
  afterAll(() => gitea?.stop());

  async function giteaWorld(name, PATH) {
    const repo = await gitea.makeRepository(name, { "README.md": "# Project\n" });
    const credential_file = join(tempFolder(), "token");
    fs.writeFileSync(credential_file, gitea.token, { mode: 0o600 });
    const settings = { remotes: { origin: { url: repo.url, credential_file } } };
    const world = await makeWorld({ settings, env: { PATH } });
    await grantTicketless(world, "--review", "--tags", "v*");
    const direct = (...args) =>
      git(repo.work, "-c", `http.extraHeader=Authorization: token ${gitea.token}`, ...args);
    /** Somebody else pushes to Gitea directly. */
    async function move(branch, files) {
      await direct("fetch", "--quiet", "origin", branch);
      await direct("switch", "--quiet", "--detach", "FETCH_HEAD");
      const commit = await commitFiles(repo.work, files, "Somebody else's change");
      await direct("push", "--quiet", "origin", `HEAD:refs/heads/${branch}`);
      return commit;
    }
    const tagged = async (tag) => (await direct("ls-remote", "origin", `refs/tags/${tag}`)).split("\t")[0];
    return { world, tip: repo.tip, move, tagged, agent: await cloneFor(world, { PATH }) };
  }

  test.each([
    ["the system's git", "system", SYSTEM_GIT_PATH],
    ["the newest git", "newest", NEWEST_GIT_PATH],
  ])("%s rebases, tags and deletes", async (_, name, PATH) => {
    const { world, tip, move, tagged, agent } = await giteaWorld(name, PATH);
    const first = await agent.branch("agent/work", { "a.txt": "one\n" });
    await agent.push();
    await land(world, "agent/work");
    await agent.wait("agent/work");

    await move("main", { "base.txt": "moved\n" });
    await agent.git("fetch", "--quiet");
    await agent.git("rebase", "--quiet", "origin/main");
    const rebased = await agent.git("rev-parse", "HEAD");
    await agent.git("tag", "--annotate", "--message", "The first release", "v1");
    const { stderr } = await agent.push("--force-with-lease", "--follow-tags");
    expect(stderr).toMatch(/agent\/work -> agent\/work \(staged: waiting for approval/);
    expect(stderr).toMatch(/v1 -> v1 \(staged: waiting for approval/);
    expect((await proposalOf(world, "agent/work")).description.replaced).toMatchObject({
      dropped: [{ id: first, by_others: false }],
      changes: [],
    });
    // The tag is approved first, and follows its commit by itself.
    expect(await approve(world, "v1")).toMatchObject({ decision: "STAGED" });
    expect([await tip("agent/work"), await tagged("v1")]).toEqual([first, ""]);
    await land(world, "agent/work");
    expect((await agent.wait("v1")).code).toBe(0);
    expect([await tip("agent/work"), await tagged("v1")]).toEqual([
      rebased,
      await agent.git("rev-parse", "v1"),
    ]);
    expect((await gitea.api("GET", `/repos/${gitea.user}/${name}/tags/v1`)).message).toBe(
      "The first release",
    );

    // A deletion is of the tip that it was staged on.
    expect((await agent.push("origin", "--delete", "agent/work")).stderr).toContain("staged");
    const owner = world.client("owner");
    const arrived = await move("agent/work", { "theirs.txt": "theirs\n" });
    expect(codesOf(await owner.call("review", { key: "agent/work" }))).toEqual(["non_fast_forward"]);
    await agent.push("origin", "--delete", "agent/work");
    const { effect } = await land(world, "agent/work");
    expect(effect.pins.expected_old).toBe(arrived);
    expect(await tip("agent/work")).toBeUndefined();
  });

  test("a branch is not the agent's own while it is protected, though the broker's token could force it", async () => {
    const { world, tip, agent } = await giteaWorld("protected", SYSTEM_GIT_PATH);
    const first = await agent.branch("agent/work", { "a.txt": "one\n" });
    await agent.push();
    await land(world, "agent/work");
    await agent.git("commit", "--quiet", "--amend", "--message", "Reworded");
    expect((await agent.push("--force")).stderr).toContain("(staged: waiting");
    const rule = { rule_name: "agent/work", enable_push: true, enable_force_push: true };
    await gitea.api("POST", `/repos/${gitea.user}/protected/branch_protections`, rule);
    expect((await approve(world, "agent/work")).reasons).toMatchObject([
      { code: "not_own_branch", message: expect.stringContaining("is protected") },
    ]);
    expect(await tip("agent/work")).toBe(first);
  });

  test("jj and isomorphic-git push, and push again after an amendment", async () => {
    const { world, tip, agent } = await giteaWorld("clients", NEWEST_GIT_PATH);
    const { dir, token } = agent;

    await agent.branch("agent/iso", { "iso.txt": "one\n" });
    const isoPush = (force) =>
      isomorphic.push({
        fs,
        http,
        dir,
        ref: "agent/iso",
        force,
        onAuth: () => ({ username: "agent", password: token }),
      });
    for (const force of [false, true]) {
      if (force) await agent.git("commit", "--quiet", "--amend", "--message", "Reworded");
      await expect(isoPush(force)).rejects.toThrow(/staged: waiting for approval/);
      await land(world, "agent/iso");
      expect(await tip("agent/iso")).toBe(await agent.git("rev-parse", "HEAD"));
    }

    const env = {
      ...GIT_ENV,
      PATH: NEWEST_GIT_PATH,
      HOME: tempFolder(),
      JJ_USER: "builder",
      JJ_EMAIL: "builder@example.com",
    };
    const jj = (...args) => promisify(execFile)("jj", args, { cwd: dir, env });
    await jj("git", "init", "--colocate");
    await jj("new", "main", "--message", "Made with jj");
    await jj("bookmark", "create", "agent/jj");
    await jj("bookmark", "track", "agent/jj", "--remote", "origin");
    for (const text of ["one\n", "two\n"]) {
      fs.writeFileSync(join(dir, "jj.txt"), text);
      await expect(jj("git", "push", "--bookmark", "agent/jj")).rejects.toThrow(
        /staged: waiting for approval/,
      );
      await land(world, "agent/jj");
      await jj("git", "fetch");
      const { stdout } = await jj("log", "--no-graph", "--revisions", "@", "--template", "commit_id");
      expect(await tip("agent/jj")).toBe(stdout);
    }
  });
});
