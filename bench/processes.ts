import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Bench } from "./frame.ts";

/** The benchmark runs from build/bench. */
export const ROOT = resolve(import.meta.dirname, "../..");
export const BIN = resolve(ROOT, "dist/bin/waybill.cjs");

export interface RunOptions {
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  input?: Readable | undefined;
  /** A file that takes standard output. */
  output?: string | undefined;
  /** The exit codes that are no failure. */
  codes?: number[] | undefined;
  /** What its standard output must match. */
  says?: RegExp | undefined;
}

/** Throws unless the program exits as expected. */
export async function run(program: string, args: string[], options: RunOptions = {}) {
  const { cwd, env, input, output, codes = [0], says = /^/ } = options;
  const file = output === undefined ? undefined : openSync(output, "w");
  const child = spawn(program, args, {
    cwd,
    env: env && { ...process.env, ...env },
    stdio: [input ? "pipe" : "ignore", file ?? "pipe", "pipe"],
  });
  if (file !== undefined) closeSync(file);
  if (child.stdin) input?.pipe(child.stdin);
  const read = (stream: Readable | null) => (stream ? text(stream) : "");
  const [stdout, stderr, [code]] = await Promise.all([
    read(child.stdout),
    read(child.stderr),
    once(child, "close"),
  ]);
  if (codes.includes(code) && says.test(stdout)) return { stdout, stderr };
  throw new Error(`${program} ${args.join(" ")} exited with ${code}: ${(stderr + stdout).slice(0, 1000)}`);
}

export const node = (args: string[], options?: RunOptions) => run(process.execPath, args, options);

/** The built command. */
export const waybill = (args: string[], options?: RunOptions) => node([BIN, ...args], options);

/** A Node program whose first line is JSON with the `url` that it serves. It lasts until `stop`, or the suite's end. */
export async function startServer(bench: Bench, args: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  createInterface({ input: child.stderr }).on("line", (line) => {
    if (!line.startsWith('{"level":30,')) console.error(line);
  });
  const exited = once(child, "close");
  async function stop(): Promise<void> {
    child.kill();
    await exited;
  }
  bench.defer(stop);
  const [line] = await Promise.race([once(createInterface({ input: child.stdout }), "line"), exited]);
  const { pid } = child;
  if (typeof line !== "string" || pid === undefined) throw new Error(`${args.join(" ")} did not start`);
  const url: string = JSON.parse(line).url;
  /** Since it started. */
  const peakMb = () => memoryOf(pid).peakMb;
  return { url, pid, stop, peakMb };
}

/** For `startServer`: Node alone, giving every request the answer that this code writes to `response`. */
export const bareServer = (answer: string) => [
  "-e",
  `const server = http.createServer({ keepAliveTimeout: 0 }, (_, response) => ${answer});
server.listen(0, "127.0.0.1", () => console.log(JSON.stringify({ url: "http://127.0.0.1:" + server.address().port })));`,
];

export const git = async (cwd: string, ...args: string[]) => (await run("git", args, { cwd })).stdout.trim();

function megabytesIn(status: string, field: string): number | undefined {
  const kilobytes = new RegExp(`^${field}:\\s+(\\d+) kB`, "m").exec(status)?.[1];
  return kilobytes === undefined ? undefined : (Number(kilobytes) * 1024) / 1e6;
}

/** Resident memory, at its highest and now. Only Linux tells. */
export function memoryOf(pid = process.pid) {
  const file = `/proc/${pid}/status`;
  const status = existsSync(file) ? readFileSync(file, "utf8") : "";
  return { peakMb: megabytesIn(status, "VmHWM"), nowMb: megabytesIn(status, "VmRSS") };
}

// Not getrusage, whose peak a child inherits from its parent.
const TELL_MEMORY = `import fs from "node:fs";
process.on("exit", () => process.platform === "linux" && fs.writeSync(2, fs.readFileSync("/proc/self/status")));`;

/** Runs the built command for its peak memory. Asking slows its start, so time a short command apart. */
export async function waybillWithPeak(args: string[], options?: RunOptions) {
  const preload = `--import=data:text/javascript,${encodeURIComponent(TELL_MEMORY)}`;
  const { stdout, stderr } = await node([preload, BIN, ...args], options);
  return { stdout, peakMb: megabytesIn(stderr, "VmHWM") };
}
