import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { fill } from "./fill.ts";
import { type Bench, counted, MEMORY_LIMIT_MB, type Suite } from "./frame.ts";
import { makeHome, type Served, serve } from "./home.ts";
import { interleave, type Lap, timeEach, timeOnce, timeRatio, times, timingOf } from "./measure.ts";
import { drawn, open, signedIn, startBrowser } from "./pages.ts";
import { passkeys } from "./passkeys.ts";
import { git, run } from "./processes.ts";

const FEW = 100;
const JUMPS = 50;
/** An answer within this long feels immediate. */
const RESPONSIVE_MS = 100;

async function board(bench: Bench, browser: Browser): Promise<void> {
  async function boardOf(count: number) {
    const made = await makeHome(bench);
    await fill(bench, made, count);
    const broker = await serve(bench, made);
    const page = await signedIn(browser, broker);
    const load = () => page.reload({ waitUntil: "commit" }).then(() => drawn(page, ".row"));
    return { broker, page, lap: () => timeOnce(load) };
  }
  const count = bench.scaled(100_000);
  const large = await boardOf(count);
  const small = await boardOf(FEW);
  const { few, many } = await interleave({ few: small.lap, many: large.lap }, bench.upTo(15, 5));
  bench.report({ name: `load the board of ${FEW} operations`, timing: few });
  bench.report({
    name: `load the board of ${counted(count)} operations`,
    timing: many,
    peakMb: large.broker.peakMb(),
    peakLimitMb: MEMORY_LIMIT_MB,
    value: timeRatio(many, few),
    unit: `× that of ${FEW}`,
    atMost: 2,
  });

  for (const [name, path] of [
    ["a search that every operation matches", "/v1/console/search?text=builder"],
    ["a page of a search that nothing matches", "/v1/console/search?text=absent"],
    ["30 days of trends", "/v1/console/trends?window=30d"],
  ] as const) {
    const ask = () => large.broker.owner.transport.json({ method: "GET", path });
    bench.report({ name: `${name}, the first after a start`, timing: timingOf([await timeOnce(ask)]) });
    const timing = timingOf([await timeEach(times(20, String), ask)]);
    bench.report({
      name: `${name}, from then on`,
      timing,
      peakMb: large.broker.peakMb(),
      peakLimitMb: MEMORY_LIMIT_MB,
    });
  }
  await Promise.all([large.page.close(), small.page.close()]);
}

async function stage(bench: Bench, broker: Served, files: number): Promise<void> {
  const work = bench.folder("work");
  await broker.command("owner", [
    "send",
    "builder",
    "Add modules",
    "--key",
    "wide",
    "--push",
    "origin:agent/wide",
    "--paths",
    "src/**",
  ]);
  await broker.command("builder", ["claim", "wide", "--clone", work]);
  mkdirSync(join(work, "src"));
  for (let file = 0; file < files; file++) {
    const lines = times(
      20,
      (line) => `export const value${line} = "${bench.seeded.bytes(12).toString("hex")}";\n`,
    );
    writeFileSync(join(work, "src", `module-${file}.js`), lines.join(""));
  }
  await git(work, "add", "--all");
  await git(
    work,
    "-c",
    "user.name=builder",
    "-c",
    "user.email=builder@example.com",
    "commit",
    "--quiet",
    "--message",
    "Add modules",
  );
  await run("git", ["push"], { cwd: work, codes: [1] });
  if (!(await broker.owner.call("show", { key: "wide" })).staged) throw new Error("the push was not staged");
}

/** Timed in the page: from each jump until the frame after the one in which a file fills the middle of the screen. */
async function jumpAbout(page: Page, jumps: number): Promise<Lap> {
  const latencies = await page.evaluate<number[]>(`(async () => {
    const latencies = [];
    const frame = () => new Promise(requestAnimationFrame);
    const isInView = (file) => {
      const { top, bottom } = file.getBoundingClientRect();
      return top < innerHeight / 2 + 50 && bottom > innerHeight / 2 - 50;
    };
    for (let jump = 1; jump <= ${jumps}; jump++) {
      const began = performance.now();
      scrollTo(0, (document.body.scrollHeight * jump) / ${jumps + 1});
      do await frame(); while (![...document.querySelectorAll(".file")].some(isInView));
      await frame();
      latencies.push(performance.now() - began);
    }
    return latencies;
  })()`);
  return { count: jumps, ms: latencies.reduce((sum, each) => sum + each), latencies };
}

/** The processor time of the page's main thread, which a busy machine does not stretch as it does the clock's. */
async function workMeter(page: Page): Promise<() => Promise<number>> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  return async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? Number.NaN);
  };
}

async function diff(bench: Bench, browser: Browser): Promise<void> {
  const files = bench.upTo(5000, 100);
  const broker = await serve(bench, await makeHome(bench));
  await stage(bench, broker, files);
  const page = await signedIn(browser, broker);
  const opened = await timeOnce(() => open(page, "review?key=wide", ".diff-code, [role=alert]"));
  await page.getByRole("heading", { name: `${counted(files)} changed files` }).waitFor({ timeout: 5000 });
  bench.report({
    name: `open a review of ${counted(files)} files, git included`,
    timing: timingOf([opened]),
    peakMb: broker.peakMb(),
  });
  const workMs = await workMeter(page);
  const before = await workMs();
  const timing = timingOf([await jumpAbout(page, JUMPS)]);
  bench.report({
    name: "the page's own work to draw another part of it",
    value: ((await workMs()) - before) / JUMPS,
    unit: "ms",
  });
  bench.report({
    name: "jump to another part of it, by the clock",
    timing,
    value: timing.p50Ms,
    unit: "ms",
    atMost: RESPONSIVE_MS,
  });
}

export const suite: Suite = {
  async run(bench) {
    const browser = await startBrowser(bench);
    await passkeys(bench, browser);
    await diff(bench, browser);
    await board(bench, browser);
  },
};
