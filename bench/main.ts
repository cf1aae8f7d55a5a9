// npm run bench -- [group or suite...] [--seed N] [--scale F] [--repository PATH]
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, devNull, loadavg, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { Argument, InvalidArgumentError, program } from "commander";
import { GROUPS, SUITES } from "./suites.ts";
import type { Row } from "./support/bench.ts";
import { git, ROOT } from "./support/processes.ts";
import { formatRow, HEADER, isMet } from "./table.ts";

interface Options {
  seed: string;
  scale: number;
  repository?: string;
}

/** Nothing else is inherited: NODE_EXTRA_CA_CERTS slows every start of Node, and a proxy would take loopback's traffic. */
function environmentIn(scratch: string): NodeJS.ProcessEnv {
  const { PATH, HOME, TMPDIR, NODE_OPTIONS } = process.env;
  return {
    ...{ PATH, HOME, TMPDIR, NODE_OPTIONS },
    XDG_CONFIG_HOME: join(scratch, "config"),
    XDG_STATE_HOME: join(scratch, "state"),
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
  };
}

async function runSuite(name: string, { seed, scale, repository }: Options) {
  // Beside the checkout, since the system's temporary folder may be in memory, where a flush costs nothing.
  mkdirSync(join(ROOT, "build"), { recursive: true });
  const scratch = mkdtempSync(join(ROOT, "build", `scratch-${name}-`));
  const rows: Row[] = [];
  const child = fork(join(import.meta.dirname, "run-suite.js"), [name, seed, String(scale), scratch], {
    env: { ...environmentIn(scratch), WAYBILL_BENCH_REPOSITORY: repository },
    serialization: "advanced",
  });
  child.on("message", (row: Row | null) => {
    if (!row) return;
    rows.push(row);
    console.log(formatRow(row));
  });
  let isStopped = false;
  const stop = () => {
    isStopped = true;
    child.kill();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  const [code] = await once(child, "close");
  process.off("SIGINT", stop).off("SIGTERM", stop);
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  if (isStopped) process.exit(1);
  return { name, finished: code === 0, rows };
}

async function bench(named: string[], options: Options): Promise<void> {
  const machine = [
    `${availableParallelism()} × ${cpus()[0]?.model}`,
    `${Math.round(totalmem() / 2 ** 30)} GiB`,
    `load ${loadavg()[0]?.toFixed(1)}`,
    `Node ${process.versions.node}`,
    await git(ROOT, "version"),
  ].join(", ");
  const command = `npm run bench -- ${named.join(" ")} --seed ${options.seed} --scale ${options.scale}`;
  console.log(`From \`${command}\`,\non ${machine}.\n\n${HEADER}`);

  const results = [];
  for (const name of new Set(named.flatMap((name) => (GROUPS[name] ? Object.keys(GROUPS[name]) : name))))
    results.push(await runSuite(name, options));
  const rows = results.flatMap(({ rows }) => rows);
  const missed = rows.filter((row) => !isMet(row)).length;
  const failed = results.filter(({ finished }) => !finished).map(({ name }) => name);
  console.error(`\n${missed} of ${rows.length} rows missed a target, in ${Math.round(process.uptime())} s.`);
  if (failed.length > 0) console.error(`Did not finish: ${failed.join(", ")}.`);
  process.exitCode = failed.length > 0 ? 1 : missed > 0 ? 2 : 0;
}

function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number above 0.");
}

await program
  .name("npm run bench --")
  .addArgument(
    new Argument("[name...]", "groups, or single suites")
      .choices([...Object.keys(GROUPS), ...Object.keys(SUITES)])
      .default(Object.keys(GROUPS)),
  )
  .option("--seed <text>", "makes the inputs", "1")
  .option(
    "--scale <f>",
    "under 1 shrinks sizes and samples; over 1 enlarges the large ledger",
    positiveNumber,
    1,
  )
  .option(
    "--repository <path>",
    "a git repository for the group large (default: 50,000 commits made from the seed)",
    (path) => resolve(process.env.INIT_CWD ?? "", path),
  )
  .action(bench)
  .parseAsync();
