import { join } from "node:path";
import { expect } from "vitest";
import { waybill } from "./cli.ts";
import { commitFiles, GIT_ENV, tryGit } from "./git.ts";

/** Signs a grant of work with no ticket for builder, and gives its id. */
export async function grantTicketless(world, ...flags) {
  const usual = [
    ...(flags.includes("--push") ? [] : ["--push", "origin:agent/**"]),
    ...(flags.includes("--paths") ? [] : ["--paths", "**"]),
  ];
  return (await world.must("owner", "grant", "builder", "--ticketless", ...usual, ...flags)).id;
}

let clones = 0;

/** A clone for an agent that has nothing but the variables that `waybill token` prints. */
export async function containerOf(world, ...flags) {
  const { variables, git_url: url, token } = await world.must("owner", "token", "builder", ...flags);
  const dir = join(world.dir, `container-${++clones}`);
  const header = ["-c", `${variables.GIT_CONFIG_KEY_0}=${variables.GIT_CONFIG_VALUE_0}`];
  const cloned = await tryGit(world.dir, [...header, "clone", "--quiet", url, dir]);
  expect(cloned.code, cloned.stderr).toBe(0);
  const git = (...args) => tryGit(dir, [...header, ...args]);
  return {
    dir,
    url,
    token,
    git,
    waybill: (args, input = undefined) =>
      waybill(args, { cwd: dir, input, env: { ...GIT_ENV, ...variables } }),
    /** Commits on the branch, which it makes from main if it has to, and pushes that. */
    async push(branch, files, ...options) {
      if ((await git("switch", branch)).code !== 0)
        await git("switch", "--no-track", "-c", branch, "origin/main");
      const commit = await commitFiles(dir, files);
      return { commit, ...(await git("push", ...options, "origin", branch)) };
    },
  };
}
