// The same push, made directly and through a broker.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { claimHandoff, sendHandoff } from "../../src/client/index.ts";
import type { Bench } from "./bench.ts";
import type { Served } from "./home.ts";
import { expectDecision, type Lap, timeOnce } from "./measure.ts";
import { git } from "./processes.ts";
import { pathOf, type Upstream } from "./repositories.ts";

const AUTHOR = "[user]\n\tname = builder\n\temail = builder@waybill.invalid\n";

type Change = Record<string, string | Buffer>;

/** Makes a commit on a new branch, and times its `git push`. */
export type Pusher = (change: Change) => Promise<Lap>;

async function cloneOf(bench: Bench, bare: string): Promise<string> {
  const work = bench.folder("work");
  // A push never reads the work tree, so only the folder that changes is checked out.
  await git(work, "clone", "--quiet", "--sparse", bare, ".");
  await git(work, "sparse-checkout", "set", dirname(pathOf(0)));
  // Housekeeping in the background would land in somebody's lap.
  appendFileSync(join(work, ".git/config"), `${AUTHOR}[gc]\n\tauto = 0\n`);
  return work;
}

async function commitAndPush(work: string, bare: string, branch: string, change: Change): Promise<Lap> {
  for (const [path, content] of Object.entries(change)) {
    mkdirSync(dirname(join(work, path)), { recursive: true });
    writeFileSync(join(work, path), content);
  }
  await git(work, "add", ...Object.keys(change));
  await git(work, "commit", "--quiet", "--message", `Work on ${branch}`);
  const commit = await git(work, "rev-parse", "HEAD");
  const lap = await timeOnce(() => git(work, "push", "--quiet"));
  if ((await git(bare, "rev-parse", `refs/heads/${branch}`)) !== commit)
    throw new Error(`${branch} did not land`);
  return lap;
}

/** Its token goes in a header with the first request, as the broker's does. */
export async function directPusher(bench: Bench, { direct, url, token }: Upstream): Promise<Pusher> {
  const work = await cloneOf(bench, direct);
  await git(work, "remote", "set-url", "origin", `${url}/direct.git`);
  appendFileSync(
    join(work, ".git/config"),
    `[http]\n\textraHeader = Authorization: Bearer ${token}\n[push]\n\tdefault = current\n`,
  );
  return async (change) => {
    const branch = `agent/op-${bench.seeded.hex(16)}`;
    await git(work, "switch", "--quiet", "--no-track", "--create", branch, "main");
    return commitAndPush(work, direct, branch, change);
  };
}

/** Each push has a handoff of its own, which is approved beforehand and claimed. */
export async function gatedPusher(
  bench: Bench,
  { gated, remote }: Upstream,
  served: Served,
): Promise<Pusher> {
  const work = await cloneOf(bench, gated);
  return async (change) => {
    const key = `op-${bench.seeded.hex(16)}`;
    const push = { remote: remote.name, branch: `agent/${key}` };
    const assignment = { key, to: "builder", purpose: `Do ${key}`, push, paths: ["src/**"] };
    expectDecision(await sendHandoff(served.owner, assignment, { approve: true }), "RECORDED");
    expectDecision(await claimHandoff(served.builder, { key, folder: work, here: true }), "ACCEPT");
    return commitAndPush(work, gated, push.branch, change);
  };
}
