import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";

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
}

/** Throws unless the program exits as expected. */
export async function run(program: string, args: string[], options: RunOptions = {}) {
  const { cwd, env, input, output, codes = [0] } = options;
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
  if (codes.includes(code)) return { stdout, stderr };
  throw new Error(`${program} ${args.join(" ")} exited with ${code}: ${(stderr + stdout).slice(0, 1000)}`);
}

export const node = (args: string[], options?: RunOptions) => run(process.execPath, args, options);

/** The built command. */
export const waybill = (args: string[], options?: RunOptions) => node([BIN, ...args], options);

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
