// The commonest refusals, met with the built product. The command that each shows is run in a shell, as printed.
import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { BIN } from "../support/cli.ts";
import { GIT_ENV, git, tryGit } from "../support/git.ts";
import { containerOf, grantTicketless } from "../support/ticketless.ts";
import { makeWorld } from "../support/world.ts";

/** Runs the command of a refusal that starts with these words, as the owner. */
function followerIn(world) {
  const bin = join(world.dir, "bin");
  mkdirSync(bin);
  symlinkSync(BIN, join(bin, "waybill"));
  const env = {
    ...GIT_ENV,
    PATH: `${bin}:${process.env.PATH}`,
    HOME: world.dir,
    WAYBILL_IDENTITY: world.identityOf("owner"),
    WAYBILL_URL: world.broker.url,
  };
  return async ({ stdout, stderr }, start, { cwd = world.dir, variables = {} } = {}) => {
    const command = `${stdout}${stderr}`
      .split("`")
      .find((part, index) => index % 2 && part.startsWith(start));
    expect(command, stdout + stderr).toBeDefined();
    const running = promisify(execFile)("sh", ["-c", command], { cwd, env: { ...env, ...variables } });
    return running.then(
      (result) => ({ ...result, code: 0 }),
      (failure) => failure,
    );
  };
}

test("work that was sent gets on by the commands that its refusals show", async () => {
  const world = await makeWorld();
  const follow = followerIn(world);
  const work = await world.handoff("fix");
  const approve = (commit) => world.must("owner", "approve", "fix", "--commit", commit);

  await git(work, "switch", "--quiet", "-c", "elsewhere");
  const astray = await world.push(work, { "it's $HOME.md": "text" }, "origin", "elsewhere");
  expect(astray.stderr).toContain("the plan has: push origin agent/fix");
  const outside = await follow(astray, "git switch", { cwd: work });
  expect(outside.stderr).toMatch(/path_outside_scope[\s\S]*or \(the sender, owner\)/);
  expect((await follow(outside, "waybill amend")).code).toBe(0);
  expect((await tryGit(work, ["push"])).stderr).toContain("Staged");
  await approve(astray.commit);

  const second = await world.push(work, { "src/key": `ghp_${"a1B2c3".repeat(6)}` });
  expect((await follow(second, "waybill amend")).code).toBe(0);
  const secret = await tryGit(work, ["push"]);
  expect((await follow(secret, "git push", { cwd: work })).stderr).toContain("Staged");

  await git(work, "tag", "v1", astray.commit);
  expect((await follow(await tryGit(work, ["push", "origin", "v1"]), "waybill amend")).code).toBe(0);
  expect((await tryGit(work, ["push", "origin", "v1"])).stderr).toContain("Staged the tag v1");

  expect((await follow(await world.run("owner", ["release", "fix"]), "waybill release")).stdout).toContain(
    "Released",
  );
});

test("work with no ticket gets on by the commands that its refusals show, and stays within its limits", async () => {
  const world = await makeWorld();
  const follow = followerIn(world);
  await grantTicketless(world, "--paths", "src/**", "--uses", "1", "--no-lfs");
  const box = await containerOf(world);
  const bearing = (token) => ({
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `http.${box.url}.extraHeader`,
    GIT_CONFIG_VALUE_0: `Authorization: Bearer ${token}`,
  });
  /** Signs the grant that a refusal shows, and pushes again with the token that it says to make. */
  async function pushAfter(refused, ref) {
    expect((await follow(refused, "waybill grant")).code).toBe(0);
    const [, token] = /WAYBILL_TOKEN=(\S+)/.exec((await follow(refused, "waybill token")).stdout);
    return tryGit(box.dir, ["push", "origin", ref], { env: bearing(token) });
  }

  const misnamed = await box.push("feature", { "src/a.js": "1" });
  await follow(misnamed, "git push", { cwd: box.dir, variables: bearing(box.token) });
  expect(await world.tip("agent/feature")).toBe(misnamed.commit);

  const usedUp = await box.push("agent/docs", { "NOTES.md": "1" });
  expect(usedUp.stderr).toContain("grant_ended");
  const outside = await pushAfter(usedUp, "agent/docs");
  expect(outside.stderr).toContain("path_outside_scope");
  await pushAfter(outside, "agent/docs");
  expect(await world.tip("agent/docs")).toBe(usedUp.commit);

  const { grants } = await world.client("owner").call("grants", {});
  expect(grants.map(({ paths }) => paths.join(" ")).sort()).toEqual(["src/**", "src/**", "src/** NOTES.md"]);
  for (const { uses, lfs, branches, expires_at } of grants)
    expect([uses, lfs, branches, expires_at]).toEqual([1, undefined, "agent/**", grants[0].expires_at]);
});
