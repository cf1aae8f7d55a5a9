// Everyday commands as processes, in a small repository and a large one. These rows have no target.
import assert from "node:assert/strict";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Bench, figure } from "../support/bench.ts";
import { makeHome, serve } from "../support/home.ts";
import { durationOf, type Lap, timeOnce, timingOf } from "../support/measure.ts";
import { git, run, waybill } from "../support/processes.ts";
import { SMALL } from "../support/repositories.ts";
import { type LargeHost, largeHost } from "./host.ts";

const AUTHOR = "[user]\n\tname = builder\n\temail = builder@waybill.invalid\n";
const EDIT = "date +%N > benchmark.txt";
const TICK_MS = 10;

/** Of this process's children, running or ended, and of all that those have waited for. Only Linux tells. */
function childrensCpuMs(): number {
  const list = `/proc/self/task/${process.pid}/children`;
  if (!existsSync(list)) return Number.NaN;
  const ticksOf = (pid: string, from: number) =>
    (readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1] ?? "").split(" ").slice(from, 15).map(Number);
  const running = readFileSync(list, "utf8").split(" ").filter(Boolean);
  const ticks = [...ticksOf("self", 13), ...running.flatMap((pid) => ticksOf(pid, 11))];
  return ticks.reduce((sum, each) => sum + each) * TICK_MS;
}

async function timeFeatures(bench: Bench, host: LargeHost, rounds: number): Promise<void> {
  const laps = new Map<string, (Lap & { cpuMs: number })[]>();
  async function time(name: string, work: () => Promise<unknown>): Promise<void> {
    const before = childrensCpuMs();
    const lap = { ...(await timeOnce(work)), cpuMs: childrensCpuMs() - before };
    laps.set(name, [...(laps.get(name) ?? []), lap]);
  }
  const made = await makeHome(bench, { remotes: [host.remote] });
  const tool = ["--command", "--read", "echo", "--yes", "--", "echo", "{text}"];
  await waybill(["tool", "add", "echo", "--home", made.home.dir, ...tool]);
  const { command, stop } = await serve(bench, made);
  const send = (key: string, ...terms: string[]) =>
    command("owner", ["send", "builder", key, "--key", key, "--push", `origin:agent/${key}`, ...terms]);

  const home = bench.folder("person");
  const cwd = join(home, "project");
  await git(home, "clone", "--quiet", host.gated, cwd);
  appendFileSync(join(cwd, ".git/config"), AUTHOR);
  const push = async (...args: string[]) =>
    assert.match((await run("git", ["push", ...args], { cwd, codes: [1] })).stderr, /Staged/);

  for (let round = 0; round < rounds; round++) {
    const key = `op-${bench.seeded.hex(16)}`;
    await time("`waybill send`", () => send(key, "--tag", key, "--paths", "*.txt"));
    const claimed = await command("builder", ["claim", key, "--here", "--json"], { cwd });
    writeFileSync(join(cwd, "benchmark.txt"), bench.seeded.text(400));
    await git(cwd, "add", "benchmark.txt");
    await git(cwd, "commit", "--quiet", "--message", "Edit");
    const commit = await git(cwd, "rev-parse", "HEAD");
    await time("A push that is staged", () => push());
    await time("`waybill status`", () => command("owner", ["status"]));
    await time("`waybill review`", () => command("owner", ["review", key]));
    await time("`waybill approve`", () => command("owner", ["approve", key, "--commit", commit]));

    await git(cwd, "tag", "--annotate", "--message", "Release", `${key}`);
    await time("A tag that is staged", () => push(JSON.parse(claimed.stdout).checkout.remote, key));
    // With no terminal, it says which digest to give.
    const asked = await command("owner", ["approve", key], { codes: [1, 2] });
    const [, digest = ""] = /--digest (\w+)/.exec(asked.stdout + asked.stderr) ?? [];
    await time("`waybill approve` of the tag", () => command("owner", ["approve", key, "--digest", digest]));
    assert.equal(await git(host.gated, "rev-parse", `refs/tags/${key}^{}`), commit);
    await time("`waybill call` of a command that reads", async () =>
      assert.match((await command("builder", ["call", "echo", "--param", `text=${key}`])).stdout, /op-/),
    );

    await send(`${key}-w`, "--paths", "*.txt", "--approve");
    await time("`waybill work --once`, from claim to landing", () =>
      command("builder", ["work", "--once", "--", "sh", "-c", EDIT], { cwd: bench.folder("worker") }),
    );
    await git(host.gated, "rev-parse", "--verify", `agent/${key}-w`);
    await time("The worker's change with plain git: clone, commit and push", async () => {
      const work = bench.folder("plain");
      await git(work, "clone", "--quiet", ...host.plain.options, host.plain.url, ".");
      appendFileSync(join(work, ".git/config"), AUTHOR);
      const script = `${EDIT} && git add -A && git commit -qm Edit && git push -q origin HEAD:${key}`;
      await run("sh", ["-c", script], { cwd: work });
    });
  }
  await stop();

  // `run` starts a broker of its own, whose processor time is not counted.
  const options = { cwd, env: { HOME: home, XDG_CONFIG_HOME: undefined, XDG_STATE_HOME: undefined } };
  await git(cwd, "switch", "--quiet", host.trunk);
  bench.defer(() => waybill(["stop"], options));
  await time("`waybill run true`, the first time", () =>
    waybill(["run", "--yes", "true"], { cwd, env: { ...options.env, WAYBILL_PASSPHRASE: "benchmark" } }),
  );
  for (let round = 0; round < rounds; round++)
    await time("`waybill run true`", () => waybill(["run", "true"], options));

  for (const [name, each] of laps) {
    const cpuMs = Math.min(...each.map((lap) => lap.cpuMs));
    bench.report({
      name: `${name}: ${host.size}`,
      measured: `${durationOf(timingOf(each))}; processor time ${figure(cpuMs)} ms`,
    });
  }
}

export const smallFeatures = async (bench: Bench) =>
  timeFeatures(bench, await largeHost(bench, SMALL), bench.upTo(5, 2));

export const largeFeatures = async (bench: Bench) =>
  timeFeatures(bench, await largeHost(bench), bench.upTo(3, 1));
