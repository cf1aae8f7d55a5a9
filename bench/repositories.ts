// Repositories behind an HTTP upstream, and pushes to them: direct, and through a broker.
import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { gitBackend } from "../src/cli/demo/upstream.ts";
import { approveReview } from "../src/client/approve.ts";
import { claimHandoff, sendHandoff } from "../src/client/index.ts";
import type { Bench } from "./frame.ts";
import type { Served } from "./home.ts";
import { expectDecision, type Lap, timeOnce, times } from "./measure.ts";
import { git, run } from "./processes.ts";
import type { Seeded } from "./seeded.ts";
import { listen, reviewOf } from "./targets.ts";

export interface Shape {
  files: number;
  commits: number;
  /** Beside `main`, each with a commit of its own. */
  branches?: number;
}

export const SMALL: Shape = { files: 200, commits: 50 };
/** Ten times the usual size, and further by `--scale`. */
export const tenfold = ({ scaled }: Bench): Shape => ({
  files: scaled(10 * SMALL.files),
  commits: scaled(10 * SMALL.commits),
});
const AUTHOR = "[user]\n\tname = builder\n\temail = builder@waybill.invalid\n";
const FAN_OUT = 40;

const pathOf = (file: number) =>
  `src/${Math.floor(file / FAN_OUT ** 2)}/${Math.floor(file / FAN_OUT) % FAN_OUT}/${file}.txt`;

const data = (text: string) => `data ${text.length}\n${text}\n`;
const fileChange = (seeded: Seeded, file: number) =>
  `M 100644 inline ${pathOf(file)}\n${data(seeded.text(400))}`;
const commitHeader = (message: string, seconds: number, branch = "main") =>
  `commit refs/heads/${branch}\ncommitter owner <owner@waybill.invalid> ${seconds} +0000\n${data(message)}`;

/** For git fast-import: the first commit adds every file, and each later one changes one. */
function* history(seeded: Seeded, { files, commits, branches = 0 }: Shape): Generator<string> {
  const change = (file: number) => fileChange(seeded, file);
  for (let commit = 0; commit < commits; commit++)
    yield commitHeader(`Change ${commit}`, 1_700_000_000 + commit * 600) +
      (commit === 0 ? times(files, change).join("") : change(seeded.below(files)));
  for (let branch = 0; branch < branches; branch++)
    yield `${commitHeader("Branch off", 1_720_000_000, `topic/${seeded.hex(12)}`)}from refs/heads/main\n${change(0)}`;
}

export type Upstream = Awaited<ReturnType<typeof startHost>>;

/** A git host on loopback with two equal repositories: `gated` is for the broker, and `direct` for the yardstick. */
export async function startHost(bench: Bench, name: string, shape: Shape) {
  const root = bench.folder(name);
  const [gated, token] = [join(root, "gated.git"), bench.seeded.hex(32)];
  await git(root, "init", "--quiet", "--bare", "--initial-branch=main", gated);
  await run("git", ["fast-import", "--quiet"], {
    cwd: gated,
    input: Readable.from(history(bench.seeded, shape)),
  });
  if (shape.branches) await git(gated, "pack-refs", "--all");
  cpSync(gated, join(root, "direct.git"), { recursive: true });

  const backend = gitBackend({ root, token });
  let held: (() => void)[] | undefined;
  const { server, url } = await listen(bench, (request, response) => {
    if (held) held.push(() => backend(request, response));
    else backend(request, response);
  });
  return {
    root,
    url,
    token,
    remote: { name, url: `${url}/gated.git`, credential: token },
    /** Leaves every request unanswered until `resume`. `reached` tells of the first. */
    stall() {
      const waiting: (() => void)[] = [];
      held = waiting;
      function resume(): void {
        held = undefined;
        for (const answer of waiting) answer();
      }
      return { reached: once(server, "request"), resume };
    },
  };
}

export type Change = Record<string, string | Buffer>;

export const smallChange = (seeded: Seeded): Change => ({ [pathOf(0)]: seeded.text(1024) });

/** Makes a commit on a new branch, and gives the function that times its `git push`. */
export type Pusher = (change: Change) => Promise<() => Promise<Lap>>;

/** What is timed: it takes a clone's commit to the upstream. `name` is the branch, or through a broker the key. */
type Landing = (work: string, name: string) => Promise<unknown>;

const plainPush: Landing = (work) => git(work, "push", "--quiet");

/** Adds a commit to `main` in a bare repository, and gives its id. */
export async function advance({ seeded }: Bench, bare: string): Promise<string> {
  const input = Readable.from([
    `${commitHeader("Move on", Math.floor(Date.now() / 1000))}from refs/heads/main^0\n${fileChange(seeded, 0)}`,
  ]);
  await run("git", ["fast-import", "--quiet"], { cwd: bare, input });
  return git(bare, "rev-parse", "main");
}

async function cloneOf(bench: Bench, bare: string): Promise<string> {
  const work = bench.folder("work");
  // A push never reads the work tree, so only the folder that changes is checked out.
  await git(work, "clone", "--quiet", "--sparse", bare, ".");
  await git(work, "sparse-checkout", "set", dirname(pathOf(0)));
  // Housekeeping in the background would land in somebody's lap.
  appendFileSync(join(work, ".git/config"), `${AUTHOR}[gc]\n\tauto = 0\n`);
  return work;
}

async function commitFor(
  work: string,
  bare: string,
  branch: string,
  change: Change,
  land: () => Promise<unknown>,
) {
  for (const [path, content] of Object.entries(change)) {
    mkdirSync(dirname(join(work, path)), { recursive: true });
    writeFileSync(join(work, path), content);
  }
  await git(work, "add", ...Object.keys(change));
  await git(work, "commit", "--quiet", "--message", `Work on ${branch}`);
  const commit = await git(work, "rev-parse", "HEAD");
  return async () => {
    const lap = await timeOnce(land);
    if ((await git(bare, "rev-parse", `refs/heads/${branch}`)) !== commit)
      throw new Error(`${branch} did not land`);
    return lap;
  };
}

/** Its token goes in a header with the first request, as the broker's does. */
async function directClone(bench: Bench, { root, url, token }: Upstream): Promise<string> {
  const work = await cloneOf(bench, join(root, "direct.git"));
  await git(work, "remote", "set-url", "origin", `${url}/direct.git`);
  appendFileSync(
    join(work, ".git/config"),
    `[http]\n\textraHeader = Authorization: Bearer ${token}\n[push]\n\tdefault = current\n`,
  );
  return work;
}

export async function directPusher(bench: Bench, upstream: Upstream, land = plainPush): Promise<Pusher> {
  const [bare, work] = [join(upstream.root, "direct.git"), await directClone(bench, upstream)];
  return async (change) => {
    const branch = `agent/op-${bench.seeded.hex(16)}`;
    await git(work, "switch", "--quiet", "--no-track", "--create", branch, "main");
    return commitFor(work, bare, branch, change, () => land(work, branch));
  };
}

export const stageAndApprove =
  (served: Served): Landing =>
  async (work, key) => {
    await run("git", ["push", "--quiet"], { cwd: work, codes: [1] });
    await approveReview(served.owner, await reviewOf(served, key));
  };

/** Each push has a handoff of its own, which is claimed. By default it is approved beforehand. */
export async function gatedPusher(
  bench: Bench,
  { root, remote }: Upstream,
  served: Served,
  { approve = true, pullRequest = false, land = plainPush } = {},
): Promise<Pusher> {
  const bare = join(root, "gated.git");
  const work = await cloneOf(bench, bare);
  return async (change) => {
    const key = `op-${bench.seeded.hex(16)}`;
    const push = { remote: remote.name, branch: `agent/${key}` };
    const assignment = { key, to: "builder", purpose: `Do ${key}`, push, paths: ["src/**"], pullRequest };
    expectDecision(await sendHandoff(served.owner, assignment, { approve }), "RECORDED");
    expectDecision(await claimHandoff(served.builder, { key, folder: work, here: true }), "ACCEPT");
    return commitFor(work, bare, push.branch, change, () => land(work, key));
  };
}

/** Each push goes on top of the last, on one branch. Through a broker, a grant must cover them. */
export async function followingPusher(
  bench: Bench,
  upstream: Upstream,
  pushes: number,
  served?: Served,
): Promise<Pusher> {
  const key = `op-${bench.seeded.hex(16)}`;
  const branch = `agent/${key}`;
  const bare = join(upstream.root, served ? "gated.git" : "direct.git");
  const work = served ? await cloneOf(bench, bare) : await directClone(bench, upstream);
  if (served) {
    const push = { remote: upstream.remote.name, branch };
    const assignment = { key, to: "builder", purpose: `Do ${key}`, push, pushes, paths: ["src/**"] };
    expectDecision(await sendHandoff(served.owner, assignment), "RECORDED");
    expectDecision(await claimHandoff(served.builder, { key, folder: work, here: true }), "ACCEPT");
  } else await git(work, "switch", "--quiet", "--no-track", "--create", branch, "main");
  return (change) => commitFor(work, bare, branch, change, () => plainPush(work, key));
}

/** One small push a lap. */
export const pushLaps = (bench: Bench, pusher: Pusher) => async () =>
  (await pusher(smallChange(bench.seeded)))();
