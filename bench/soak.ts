// Ten minutes of mixed work, after which the broker should hold no more than it did. It reads /proc.

import { readdirSync, readFileSync } from "node:fs";
import { devNull } from "node:os";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { followReceipts } from "../src/client/index.ts";
import type { Reply } from "../src/mcp/tool.ts";
import { MINUTE, SECOND } from "../src/protocol/time.ts";
import { mcpOverHttp } from "./calls.ts";
import { type Bench, counted, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { expectDecision, type Lap, median, timeEach, timeOnce, times, timingOf } from "./measure.ts";
import { memoryOf } from "./processes.ts";
import { gatedPusher, pushLaps, SMALL, startHost, type Upstream } from "./repositories.ts";
import {
  carryOut,
  claimedRequest,
  connectEndpoints,
  connectWebhook,
  startTargets,
  type Targets,
} from "./targets.ts";
import { newScene, WRITE_COMMANDS } from "./write-commands.ts";

/** Long enough for idle connections to close: PostgreSQL's pool keeps one for 60 s, and the server for 72. */
const REST_MS = 80 * SECOND;
/** A broker starts a thread, with its descriptors, once it has verified 500 signatures. */
const FIRST_CLAIMS = 500;
const MOST_TURNS_A_SECOND = 100;

type Jobs = Record<string, () => Promise<unknown>>;

async function jobsFor(bench: Bench, served: Served, upstream: Upstream, targets: Targets): Promise<Jobs> {
  const { owner, builder } = served;
  // The rest would stop the other jobs, or take their work.
  const {
    claim,
    amend,
    ask,
    answer,
    report,
    complete,
    deny,
    cancel,
    "approve a completion": approve,
  } = WRITE_COMMANDS;
  const [approved, straying] = [
    await gatedPusher(bench, upstream, served),
    await gatedPusher(bench, upstream, served),
  ];
  const [mcp, folder] = [await mcpOverHttp(bench, served), bench.folder("worker")];
  return {
    async "nine kinds of write"() {
      for (const command of [claim, amend, ask, answer, report, complete, deny, cancel, approve]) {
        const { call } = await command.prepare(newScene(bench, served));
        expectDecision(await call(served[command.who]), "ACCEPT", "RECORDED");
      }
    },
    "a push that lands": pushLaps(bench, approved),
    async "a push that is refused"() {
      const push = await straying({ "outside.txt": bench.seeded.text(100) });
      const outcome = await push().then(() => "it landed", String);
      if (!outcome.includes("path_outside_scope")) throw new Error(`a push out of scope: ${outcome}`);
    },
    async "a refused claim, and a wait that is given up"() {
      const holder = await newScene(bench, served).claimed();
      expectDecision(
        await builder.call("claim", { ...holder, claim_token: bench.seeded.claimToken() }),
        "REJECT",
      );
      await builder.call("ask", { ...holder, text: "Which?" });
      const signal = AbortSignal.timeout(200);
      await builder
        .call("wait", { ...holder, seconds: 50 }, { signal })
        .catch((error) => signal.aborted || Promise.reject(error));
    },
    async "status, inbox and an export"() {
      await owner.call("status", {});
      await builder.call("inbox", {});
      const after = Math.max(0, (await owner.call("checkpoint", {})).seq - 1000);
      await served.command("owner", ["receipts", "export", "--after", String(after)], { output: devNull });
    },
    async "a handoff's life over MCP"() {
      const { key, sent } = newScene(bench, served);
      await sent();
      const { claim_token } = expectDecision(await mcp.call("claim", { key }), "ACCEPT") as Reply;
      expectDecision(await mcp.call("status", { key }), "OK");
      expectDecision(await mcp.call("report", { key, claim_token, event: "progress" }), "RECORDED");
      expectDecision(await mcp.call("complete", { key, claim_token }), "RECORDED");
    },
    async "the console's reads"() {
      for (const read of ["search?text=builder", "trends?window=24h", "receipts", "chain"])
        await owner.transport.json({ method: "GET", path: `/v1/console/${read}` });
    },
    async "a hundred events of a stream, which is then dropped"() {
      const after = Math.max(0, (await owner.call("checkpoint", {})).seq - 50);
      const signal = AbortSignal.timeout(SECOND);
      for await (const { seq } of followReceipts(owner, { after, signal })) if (seq >= after + 100) break;
    },
    async "an HTTP effect, until a webhook tells of it"() {
      const proposal = await claimedRequest(bench, served, folder);
      const told = targets.arrival(`hook ${proposal.key} operation.verified`);
      await Promise.all([
        told,
        carryOut(served, proposal).then((answer) => expectDecision(answer, "EXECUTED")),
      ]);
    },
  };
}

/** Each job over and over, all at once. */
function keepBusy(jobs: Jobs, ms: number) {
  const end = performance.now() + ms;
  return Promise.all(
    Object.entries(jobs).map(async ([name, job]) => {
      const laps: Lap[] = [];
      do {
        const [lap] = await Promise.all([timeOnce(job), sleep(SECOND / MOST_TURNS_A_SECOND)]);
        laps.push(lap);
      } while (performance.now() < end);
      return { name, laps };
    }),
  );
}

async function holdingsAtRest({ pid, home }: Served, temporary: string) {
  await sleep(REST_MS);
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
  // The broker's scratch folders are named for its process, and git's own start with tmp.
  const isTemporary = new RegExp(`^(${pid}-|tmp_)|\\.(tmp|lock)$`);
  const inHome = readdirSync(home.dir, { recursive: true, encoding: "utf8" }).filter((path) =>
    isTemporary.test(basename(path)),
  );
  return {
    "child processes": children.length,
    "open descriptors": readdirSync(`/proc/${pid}/fd`).length,
    "temporary files": readdirSync(temporary).length + inHome.length,
  };
}

export const suite: Suite = {
  onlyWhenNamed: true,
  async run(bench) {
    const duration = bench.scaled(10 * MINUTE);
    const [upstream, temporary] = [await startHost(bench, "origin", SMALL), bench.folder("tmp")];
    const [made, targets] = [
      await makeHome(bench, { remotes: [upstream.remote] }),
      await startTargets(bench),
    ];
    connectEndpoints(bench, made, targets);
    // Messages go one at a time, in order, so a webhook for every type lags behind a broker that never rests.
    connectWebhook(bench, made, targets, ["operation.verified"]);
    const served = await serve(bench, made, { TMPDIR: temporary });
    const jobs = await jobsFor(bench, served, upstream, targets);
    await timeEach(times(FIRST_CLAIMS, String), () => newScene(bench, served).claimed(), 16);
    await keepBusy(jobs, duration / 20);
    const before = await holdingsAtRest(served, temporary);

    const memory: number[] = [];
    const sampler = setInterval(() => memory.push(memoryOf(served.pid).nowMb ?? Number.NaN), duration / 200);
    const worked = await keepBusy(jobs, duration).finally(() => clearInterval(sampler));
    for (const { name, laps } of worked)
      bench.report({ name: `${name}, ${counted(laps.length)} times`, timing: timingOf(laps) });

    const quarter = (index: number) =>
      median(memory.slice((memory.length * index) / 4, (memory.length * (index + 1)) / 4));
    bench.report({
      name: `memory in the last quarter of ${Math.round(duration / SECOND)} s`,
      value: quarter(3) / quarter(1),
      unit: "× the second quarter",
      atMost: 1.1,
      peakMb: served.peakMb(),
      peakLimitMb: MEMORY_LIMIT_MB,
    });
    for (const [name, count] of Object.entries(await holdingsAtRest(served, temporary)))
      bench.report({ name: `${name} at rest`, value: count, atMost: before[name as keyof typeof before] });
  },
};
