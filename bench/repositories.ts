// Repositories behind an HTTP upstream, and pushes to them: direct, and through a broker.
import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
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

export interface Shape {
  files: number;
  commits: number;
}

export const SMALL: Shape = { files: 200, commits: 50 };
const AUTHOR = "[user]\n\tname = builder\n\temail = builder@waybill.invalid\n";
const FAN_OUT = 40;

const pathOf = (file: number) =>
  `src/${Math.floor(file / FAN_OUT ** 2)}/${Math.floor(file / FAN_OUT) % FAN_OUT}/${file}.txt`;

/** For git fast-import: the first commit adds every file, and each later one changes one. */
function* history(seeded: Seeded, { files, commits }: Shape): Generator<string> {
  const data = (text: string) => `data ${text.length}\n${text}\n`;
  const change = (file: number) => `M 100644 inline ${pathOf(file)}\n${data(seeded.text(400))}`;
  for (let commit = 0; commit < commits; commit++) {
    yield `commit refs/heads/main\ncommitter owner <owner@waybill.invalid> ${1_700_000_000 + commit * 600} +0000\n`;
    yield data(`Change ${commit}`) +
      (commit === 0 ? times(files, change).join("") : change(seeded.below(files)));
  }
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
  cpSync(gated, join(root, "direct.git"), { recursive: true });

  const backend = gitBackend({ root, token });
  let held: (() => void)[] | undefined;
  const server = createServer((request, response) => {
    if (held) held.push(() => backend(request, response));
    else backend(request, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  bench.defer(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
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
  land: () => Promise<unknown> = () => git(work, "push", "--quiet"),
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
export async function directPusher(bench: Bench, { root, url, token }: Upstream): Promise<Pusher> {
  const bare = join(root, "direct.git");
  const work = await cloneOf(bench, bare);
  await git(work, "remote", "set-url", "origin", `${url}/direct.git`);
  appendFileSync(
    join(work, ".git/config"),
    `[http]\n\textraHeader = Authorization: Bearer ${token}\n[push]\n\tdefault = current\n`,
  );
  return async (change) => {
    const branch = `agent/op-${bench.seeded.hex(16)}`;
    await git(work, "switch", "--quiet", "--no-track", "--create", branch, "main");
    return commitFor(work, bare, branch, change);
  };
}

async function stageAndApprove({ owner }: Served, work: string, key: string): Promise<void> {
  await run("git", ["push", "--quiet"], { cwd: work, codes: [1] });
  const review = await owner.call("review", { key });
  if (review.decision === "REJECT") throw new Error(`${key} was not staged`);
  await approveReview(owner, review);
}

/** Each push has a handoff of its own, which is claimed. It is approved beforehand, unless it is `reviewed`. */
export async function gatedPusher(
  bench: Bench,
  { root, remote }: Upstream,
  served: Served,
  { reviewed = false } = {},
): Promise<Pusher> {
  const bare = join(root, "gated.git");
  const work = await cloneOf(bench, bare);
  return async (change) => {
    const key = `op-${bench.seeded.hex(16)}`;
    const push = { remote: remote.name, branch: `agent/${key}` };
    const assignment = { key, to: "builder", purpose: `Do ${key}`, push, paths: ["src/**"] };
    expectDecision(await sendHandoff(served.owner, assignment, { approve: !reviewed }), "RECORDED");
    expectDecision(await claimHandoff(served.builder, { key, folder: work, here: true }), "ACCEPT");
    const land = reviewed ? () => stageAndApprove(served, work, key) : undefined;
    return commitFor(work, bare, push.branch, change, land);
  };
}

/** One small push a lap. */
export const pushLaps = (bench: Bench, pusher: Pusher) => async () =>
  (await pusher(smallChange(bench.seeded)))();
