import { join } from "node:path";
import { expect } from "vitest";
import { approveReview } from "../../src/client/index.ts";
import { commitFiles, tryGit } from "./git.ts";

let clones = 0;

/** An agent's clone for work with no ticket, in which `git` is the one on this PATH. */
export async function cloneFor(world, { agent = "builder", PATH = process.env.PATH } = {}) {
  const { variables, git_url: url, token } = await world.must("owner", "token", agent);
  const dir = join(world.dir, `clone-${++clones}`);
  const header = `${variables.GIT_CONFIG_KEY_0}=${variables.GIT_CONFIG_VALUE_0}`;
  const cloned = await tryGit(world.dir, ["clone", "--quiet", "--config", header, url, dir], {
    env: { PATH },
  });
  expect(cloned.code, cloned.stderr).toBe(0);
  const run = (...args) => tryGit(dir, args, { env: { PATH } });
  async function git(...args) {
    const { code, stdout, stderr } = await run(...args);
    expect(code, `git ${args.join(" ")}: ${stderr}`).toBe(0);
    return stdout.trim();
  }
  return {
    dir,
    url,
    token,
    git,
    push: (...args) => run("push", ...args),
    commit: (files, message) => commitFiles(dir, files, message),
    /** Begins a branch at the base, with one commit. */
    async branch(name, files, message = `Work on ${name}`) {
      await git("switch", "--quiet", "--no-track", "--create", name, "origin/main");
      await git("config", `branch.${name}.remote`, "origin");
      await git("config", `branch.${name}.merge`, `refs/heads/${name}`);
      return commitFiles(dir, files, message);
    },
    wait: (key) => world.run(agent, ["wait", key], { cwd: dir }),
  };
}

/** The first proposal that waits under a key or a branch. */
export async function proposalOf(world, key) {
  const review = await world.client("owner").call("review", { key });
  expect(review.decision, JSON.stringify(review.reasons)).toBe("REVIEW");
  return review.proposals[0];
}

/** Approves all that waits there, and gives the last answer. */
export async function approve(world, key) {
  const owner = world.client("owner");
  const review = await owner.call("review", { key });
  return review.decision === "REVIEW" ? (await approveReview(owner, review)).at(-1) : review;
}

export async function land(world, key) {
  const answer = await approve(world, key);
  expect(answer.decision, JSON.stringify(answer)).toBe("EXECUTED");
  return answer;
}
