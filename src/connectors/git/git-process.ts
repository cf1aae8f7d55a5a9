import { spawn } from "node:child_process";
import { devNull } from "node:os";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { giveWay } from "../../node/give-way.ts";
import { tookTooLong } from "./refusal.ts";

const LOCAL_SILENCE_MS = 10 * 60_000;
const KEPT_STDERR_CHARACTERS = 16_384;

// No HOME and nothing else inherited: no user's or machine's settings may change what a push is found to touch.
const ISOLATED = {
  LC_ALL: "C",
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_ATTR_NOSYSTEM: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_TERMINAL_PROMPT: "0",
  GIT_ALLOW_PROTOCOL: "file:ssh:git",
};

export interface GitOptions {
  env?: NodeJS.ProcessEnv;
  /** Git is stopped once it has been quiet for this long. */
  silenceMs?: number;
  /** For work on what an agent sent, in place of that: it is refused after this long, however much git says. */
  workLimitMs?: number;
  /** Asked when the time is up. True lets git go on, as for work that is as long as a repository is large. */
  mayBeSilent?: () => boolean;
  onStderr?: (text: string) => void;
  signal?: AbortSignal;
  /** Exit codes, besides 0, that are answers. */
  answers?: readonly number[];
}

export type GitCommand = [args: readonly string[], options?: GitOptions];

export class GitError extends Error {
  readonly stderr: string;
  /** Null when git was stopped, or never ran. */
  readonly exitCode: number | null;

  constructor(command: string | undefined, stderr: string, exitCode: number | null) {
    super(`git ${command} failed: ${stderr || `exit code ${exitCode}`}`);
    this.stderr = stderr;
    this.exitCode = exitCode;
  }
}

export interface GitExit {
  code: number;
  stderr: string;
}

export interface GitProcess {
  stdin: Writable;
  /** Ends only if git succeeds, and fails otherwise, so that cut output is never taken for the whole. */
  stdout: Readable;
  exit: Promise<GitExit>;
}

/** Destroying `stdout` stops the process. */
export function startGit(args: readonly string[], options: GitOptions): GitProcess {
  const { silenceMs = LOCAL_SILENCE_MS, workLimitMs, answers = [], signal } = options;
  signal?.throwIfAborted();
  // A group of its own lets a time-out reach ssh too, and leaves it no terminal to prompt on.
  const child = spawn("git", args, {
    env: { PATH: process.env.PATH, ...ISOLATED, ...options.env },
    detached: true,
  });
  const stdout = new PassThrough().on("error", () => {});
  let stderr = "";
  const exit = new Promise<GitExit>((resolve, reject) => {
    let isOver = false;
    const finish = (code: number | null, cause: string | Error = stderr) => {
      if (isOver) return;
      isOver = true;
      clearTimeout(timer);
      signal?.removeEventListener("abort", abandon);
      if (code === 0 || (code !== null && answers.includes(code))) {
        stdout.end();
        return resolve({ code, stderr });
      }
      if (code === null) stopGroup(child.pid);
      for (const pipe of child.stdio ?? []) pipe?.destroy();
      const error = cause instanceof Error ? cause : new GitError(args[0], cause, code);
      stdout.destroy(error);
      reject(error);
    };
    const abandon = () => finish(null, "it was stopped");
    const timer = setTimeout(() => {
      if (workLimitMs) finish(null, tookTooLong(`git ${args[0]}`, workLimitMs));
      else if (!options.mayBeSilent?.()) finish(null, `no answer for ${silenceMs / 1000} s`);
    }, workLimitMs ?? silenceMs);
    const heard = () => workLimitMs ?? timer.refresh();
    signal?.addEventListener("abort", abandon);
    stdout.on("close", abandon);
    child.on("error", (error) => finish(null, error.message));
    child.on("close", (code, killer) => finish(code, killer ? `it was ended by ${killer}` : stderr));
    child.stdout.on("data", heard).pipe(stdout, { end: false });
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      heard();
      options.onStderr?.(chunk);
      stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARACTERS);
    });
  });
  exit.catch(() => {});
  // Git may exit without reading all of its input; the exit code tells why.
  return { stdin: child.stdin.on("error", () => {}), stdout, exit };
}

function stopGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGTERM");
  } catch {
    // It has already gone.
  }
}

/** For output that is known to be small. */
export async function outputOf(git: GitProcess, input = ""): Promise<GitExit & { stdout: string }> {
  git.stdin.end(input);
  const stdout = await text(git.stdout);
  return { ...(await git.exit), stdout };
}

/** Output of any size, cut at each `separator`, in batches. Of a record over `longest`, the rest may be left out. */
export async function* recordsOf(
  git: GitProcess,
  separator: string,
  input = "",
  longest = Infinity,
): AsyncGenerator<string[]> {
  git.stdin.end(input);
  let partial = "";
  for await (const chunk of git.stdout.setEncoding("utf8") as AsyncIterable<string>) {
    await giveWay();
    const records = chunk.split(separator);
    records[0] = partial.length < longest ? partial + records[0] : partial;
    partial = records.pop() ?? "";
    yield records;
  }
  if (partial !== "") yield [partial];
}

/** Resolves once git has taken the bytes. If it has stopped reading, this fails with git's own reason. */
export async function feed(git: GitProcess, bytes: Uint8Array): Promise<void> {
  const failure = await new Promise((resolve) => git.stdin.write(bytes, resolve));
  if (failure) await git.exit;
}
