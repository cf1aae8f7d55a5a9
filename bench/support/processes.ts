import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Bench } from "./bench.ts";

/** The benchmark runs from build/bench. */
export const ROOT = resolve(import.meta.dirname, "../..");
export const BIN = resolve(ROOT, "dist/bin/waybill.cjs");

export interface RunOptions {
  cwd?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  input?: Readable | undefined;
  /** Throws its standard output away. */
  quiet?: boolean | undefined;
  /** The exit codes that are no failure. */
  codes?: number[] | undefined;
}

/** Throws unless the program exits as expected. */
export async function run(program: string, args: string[], options: RunOptions = {}) {
  const { cwd, env, input, quiet, codes = [0] } = options;
  const child = spawn(program, args, {
    cwd,
    env: env && { ...process.env, ...env },
    stdio: [input ? "pipe" : "ignore", quiet ? "ignore" : "pipe", "pipe"],
  });
  if (child.stdin) input?.pipe(child.stdin);
  const read = (stream: Readable | null) => (stream ? text(stream) : "");
  const [stdout, stderr, [code]] = await Promise.all([
    read(child.stdout),
    read(child.stderr),
    once(child, "close"),
  ]);
  if (codes.includes(code)) return { stdout, stderr };
  throw new Error(`${program} ${args.join(" ")} exited with ${code}: ${(stderr + stdout).slice(0, 1000)}`);
}

export const node = (args: string[], options?: RunOptions) => run(process.execPath, args, options);

/** The built command. */
export const waybill = (args: string[], options?: RunOptions) => node([BIN, ...args], options);

/** Another program of the benchmark. It says when it is ready, and then answers each message with one. */
export async function startHelper<Answer>(bench: Bench, name: string, args: string[] = []) {
  const child = fork(resolve(import.meta.dirname, `${name}.js`), args);
  const exited = once(child, "exit");
  bench.defer(() => child.kill() && exited);
  async function answer(): Promise<Answer> {
    const [message] = await Promise.race([once(child, "message"), exited.then(() => [])]);
    if (message === undefined) throw new Error(`${name} stopped`);
    return message;
  }
  await answer();
  return (message: object) => {
    child.send(message, () => {});
    return answer();
  };
}

export const git = async (cwd: string, ...args: string[]) => (await run("git", args, { cwd })).stdout.trim();

/** The high-water mark of resident memory, from a process's status. Only Linux tells, and elsewhere it is NaN. */
const peakMbIn = (status: string) => (Number(/^VmHWM:\s+(\d+) kB/m.exec(status)?.[1]) * 1024) / 1e6;

export function peakMbOf(pid: number | undefined): number {
  const file = `/proc/${pid}/status`;
  return peakMbIn(existsSync(file) ? readFileSync(file, "utf8") : "");
}

// Not getrusage, whose peak a child inherits from its parent.
const TELL_MEMORY = `import fs from "node:fs";
process.on("exit", () => process.platform === "linux" && fs.writeSync(2, fs.readFileSync("/proc/self/status")));`;

/** Runs the built command for its peak memory. */
export async function waybillWithPeak(args: string[], options?: RunOptions) {
  const preload = `--import=data:text/javascript,${encodeURIComponent(TELL_MEMORY)}`;
  const { stdout, stderr } = await node([preload, BIN, ...args], options);
  return { stdout, peakMb: peakMbIn(stderr) };
}
