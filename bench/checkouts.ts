// Getting a repository through the broker, and work under a grant or by a worker, each against git alone.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { claimHandoff, grantPushes, sendHandoff, startHandoff } from "../src/client/index.ts";
import { mcpOverStdio } from "./calls.ts";
import { commandCase, compareWith, prepared } from "./cases.ts";
import { type Bench, counted, type Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { expectDecision } from "./measure.ts";
import { git, run } from "./processes.ts";
import {
  advance,
  directPusher,
  gatedPusher,
  pushLaps,
  type Shape,
  SMALL,
  startHost,
  tenfold,
  type Upstream,
} from "./repositories.ts";
import { GRANT } from "./write-commands.ts";

/** From here on a clone takes seconds, so there are fewer rounds. */
const MANY_FILES = 10_000;
/** The least that an agent can do. */
const EDIT = 'echo "$$ $PWD" > src/new.txt';
const AUTHOR = {
  GIT_AUTHOR_NAME: "builder",
  GIT_AUTHOR_EMAIL: "builder@waybill.invalid",
  GIT_COMMITTER_NAME: "builder",
  GIT_COMMITTER_EMAIL: "builder@waybill.invalid",
};

async function sendPush(bench: Bench, { owner }: Served, approve = false): Promise<string> {
  const key = `op-${bench.seeded.hex(16)}`;
  const push = { remote: "origin", branch: `agent/${key}` };
  expectDecision(
    await sendHandoff(
      owner,
      { key, to: "builder", purpose: `Do ${key}`, push, paths: ["src/**"] },
      { approve },
    ),
    "RECORDED",
  );
  return key;
}

const cloneDirectly = ({ url, token }: Upstream, dir: string) =>
  git(
    dir,
    "clone",
    "--quiet",
    "--config",
    `http.extraHeader=Authorization: Bearer ${token}`,
    `${url}/direct.git`,
    ".",
  );

async function compareAt(bench: Bench, shape: Shape): Promise<void> {
  const size = `${counted(shape.files)} files`;
  const upstream = await startHost(bench, "origin", shape);
  const served = await serve(bench, await makeHome(bench, { remotes: [upstream.remote] }));
  const { builder, peakMb } = served;
  const [mcp, env, rounds] = [
    await mcpOverStdio(bench, served),
    { ...served.envOf("builder"), ...AUTHOR },
    bench.upTo(shape.files < MANY_FILES ? 5 : 3),
  ];
  const place = () => bench.folder("clone");
  const fresh = () => ({ key: `op-${bench.seeded.hex(16)}`, purpose: `Do ${bench.seeded.hex(16)}` });
  const accepted = (prepare: () => Promise<() => Promise<object>>) =>
    prepared(1, async () => {
      const work = await prepare();
      return async () => expectDecision(await work(), "ACCEPT");
    });
  async function claimInto(clone: string) {
    const key = await sendPush(bench, served);
    return () => claimHandoff(builder, { key, folder: clone, clone });
  }
  expectDecision(await grantPushes(served.owner, { ...GRANT, start: true }), "RECORDED");

  await compareWith(
    bench,
    {
      name: `direct clone, ${size}`,
      unit: "a direct clone",
      lap: prepared(1, async () => () => cloneDirectly(upstream, place())),
    },
    {
      [`claim with a clone, client, ${size}`]: { lap: accepted(() => claimInto(place())), peakMb },
      [`claim with a clone, ${mcp.name}, ${size}`]: {
        lap: accepted(() => sendPush(bench, served).then((key) => () => mcp.call("claim", { key }))),
        peakMb: mcp.peakMb,
      },
      [`waybill claim --clone, ${size}`]: commandCase(async () => ({
        args: ["claim", await sendPush(bench, served), "--clone", "work"],
        cwd: place(),
        env,
      })),
      [`start with a clone, client, ${size}`]: {
        lap: accepted(
          async () => () => startHandoff(builder, { ...fresh(), folder: place(), clone: place() }),
        ),
        peakMb,
      },
      [`start with a clone, ${mcp.name}, ${size}`]: {
        lap: accepted(async () => () => mcp.call("start", fresh())),
        peakMb: mcp.peakMb,
      },
      [`waybill start --clone, ${size}`]: commandCase(() => ({
        args: ["start", fresh().purpose, "--clone", "work"],
        cwd: place(),
        env,
      })),
    },
    rounds,
  );

  const [near, far] = [place(), place()];
  await cloneDirectly(upstream, near);
  expectDecision(await (await claimInto(far))(), "ACCEPT");
  const fetches = (work: string, repository: string) =>
    prepared(1, async () => {
      const commit = await advance(bench, join(upstream.root, repository));
      return async () => {
        await git(work, "fetch", "--quiet");
        if (!readFileSync(join(work, ".git/FETCH_HEAD"), "utf8").includes(commit))
          throw new Error(`${commit} was not fetched`);
      };
    });
  await compareWith(
    bench,
    { name: `direct fetch of one commit, ${size}`, unit: "a direct fetch", lap: fetches(near, "direct.git") },
    {
      [`fetch of one commit through the broker, ${size}`]: { lap: fetches(far, "gated.git"), peakMb },
    },
    bench.upTo(9),
  );

  await compareWith(
    bench,
    {
      name: `direct push, ${size}`,
      unit: "a direct push",
      lap: pushLaps(bench, await directPusher(bench, upstream)),
    },
    {
      [`push under a grant, ${size}`]: {
        lap: pushLaps(bench, await gatedPusher(bench, upstream, served, { approve: false })),
        peakMb,
      },
    },
    bench.upTo(9),
  );

  const byHand = prepared(1, async () => {
    const [cwd, branch] = [place(), `agent/${fresh().key}`];
    const script = `git switch -qc ${branch} && ${EDIT} && git add -A && git commit -qm Work && git push -q origin HEAD`;
    return () => cloneDirectly(upstream, cwd).then(() => run("sh", ["-c", script], { cwd, env }));
  });
  await compareWith(
    bench,
    { name: `clone, edit, commit and push directly, ${size}`, unit: "a script", lap: byHand },
    {
      [`waybill work --once, ${size}`]: commandCase(async () => {
        await sendPush(bench, served, true);
        return { args: ["work", "--once", "--", "sh", "-c", EDIT], cwd: place(), env };
      }),
    },
    rounds,
  );
  await served.stop();
}

export const suite: Suite = {
  async run(bench) {
    await compareAt(bench, SMALL);
    await compareAt(bench, tenfold(bench));
  },
};
