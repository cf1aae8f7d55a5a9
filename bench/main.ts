// npm run bench -- [suite...] [--seed N] [--scale F] [--json FILE]
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, devNull, loadavg, totalmem } from "node:os";
import { join } from "node:path";
import suites from "virtual:suites";
import { Argument, InvalidArgumentError, Option, program } from "commander";
import { wholeNumber } from "../src/cli/arguments.ts";
import { isMet, type Row, STORES, type StoreName } from "./frame.ts";
import { git, ROOT } from "./processes.ts";
import { formatRow, HEADER } from "./table.ts";

interface Options {
  seed: number;
  scale: number;
  store: StoreName;
  json?: string;
}

/** Nothing else is inherited: NODE_EXTRA_CA_CERTS slows every start of Node, and a proxy would take loopback's traffic. */
function environmentIn(scratch: string): NodeJS.ProcessEnv {
  const { PATH, HOME, TMPDIR, NODE_OPTIONS, PLAYWRIGHT_BROWSERS_PATH } = process.env;
  return {
    ...{ PATH, HOME, TMPDIR, NODE_OPTIONS, PLAYWRIGHT_BROWSERS_PATH },
    XDG_CONFIG_HOME: join(scratch, "config"),
    XDG_STATE_HOME: join(scratch, "state"),
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
  };
}

async function runSuite(name: string, isNamed: boolean, { seed, scale, store }: Options) {
  // Beside the checkout, since the system's temporary folder may be in memory, where a flush costs nothing.
  mkdirSync(join(ROOT, "build"), { recursive: true });
  const scratch = mkdtempSync(join(ROOT, "build", `scratch-${name}-`));
  const began = performance.now();
  const rows: (Row & { met: boolean | undefined })[] = [];
  const args = [name, seed, scale, scratch, isNamed, store].map(String);
  const child = fork(join(import.meta.dirname, "runner.js"), args, {
    env: environmentIn(scratch),
    serialization: "advanced",
  });
  child.on("message", (row: Row | null) => {
    if (!row) return;
    if (rows.push({ ...row, met: isMet(row) }) === 1) console.log(name);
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
  return { name, finished: code === 0, seconds: Math.round((performance.now() - began) / 1000), rows };
}

async function bench(named: string[], options: Options): Promise<void> {
  const { seed, scale, store, json } = options;
  const machine = [
    `${availableParallelism()} × ${cpus()[0]?.model}`,
    `${Math.round(totalmem() / 2 ** 30)} GiB`,
    `load ${loadavg()[0]?.toFixed(1)}`,
    `Node ${process.versions.node}`,
    await git(ROOT, "version"),
  ].join(", ");
  console.log(`${machine}; seed ${seed}, scale ${scale}, store ${store}\n\n${HEADER}`);

  const results = [];
  for (const name of named.length > 0 ? named : suites.keys()) {
    results.push(await runSuite(name, named.length > 0, options));
    if (json)
      writeFileSync(json, `${JSON.stringify({ machine, seed, scale, store, suites: results }, null, 2)}\n`);
  }
  const judged = results.flatMap(({ rows }) => rows).filter(({ met }) => met !== undefined);
  const met = judged.filter((row) => row.met).length;
  const failed = results.filter(({ finished }) => !finished).map(({ name }) => name);
  console.log(`\n${met} of ${judged.length} targets met, in ${Math.round(process.uptime())} s.`);
  if (failed.length > 0) console.log(`Did not finish: ${failed.join(", ")}.`);
  process.exitCode = failed.length > 0 ? 1 : met < judged.length ? 2 : 0;
}

function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number above 0.");
}

await program
  .name("npm run bench --")
  .addArgument(
    new Argument("[suite...]", "by default, all but soak, overload and run").choices([...suites.keys()]),
  )
  .option("--seed <n>", "makes the inputs", wholeNumber(0, Number.MAX_SAFE_INTEGER), 1)
  .option("--scale <f>", "multiplies the sizes; 10 gives a million", positiveNumber, 1)
  .addOption(
    new Option(
      "--store <name>",
      "for the brokers' ledgers; postgres leaves out the suites that it would not change",
    )
      .choices(STORES)
      .default("sqlite"),
  )
  .option("--json <file>", "also write the rows here")
  .action(bench)
  .parseAsync();
