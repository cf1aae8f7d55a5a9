// Git in an agent's own checkout, with its user's settings. The broker's runner reads none of those.
import { AsyncLocalStorage } from "node:async_hooks";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { SECOND } from "../protocol/time.ts";

interface GitResult {
  isOk: boolean;
  code: number | null;
  stdout: string;
  stderr: string;
}

interface LocalGitOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
  /** Of input and output. As `latin1`, a file's name keeps its bytes whatever they are. */
  encoding?: "utf8" | "latin1";
}

export interface GitBounds {
  /** For each call. */
  timeoutMs: number;
  signal: AbortSignal;
  /** Git's whole environment. */
  env: NodeJS.ProcessEnv;
}

/** What a hook has left running may hold git's output open. */
const DRAIN_MS = SECOND;

const bounds = new AsyncLocalStorage<GitBounds>();

/** For work that nobody watches: each git that it runs is ended, with its hooks, when its time is up or the signal comes. */
export const withBoundedGit = <T>(given: GitBounds, work: () => Promise<T>) => bounds.run(given, work);

/** The signal of the bounds in force, for a download that takes git's place. */
export const stopSignal = () => bounds.getStore()?.signal;

/** A failure is a result. It throws only if bounds have ended the call. */
export async function tryGit(
  dir: string,
  args: string[],
  { env, input, encoding = "utf8" }: LocalGitOptions = {},
): Promise<GitResult> {
  const bound = bounds.getStore();
  bound?.signal.throwIfAborted();
  const [out, errors]: [Buffer[], Buffer[]] = [[], []];
  let isLate = false;
  let timer: NodeJS.Timeout | undefined;
  let pid: number | undefined;
  function endGroup(): void {
    try {
      if (bound && pid !== undefined) process.kill(-pid, "SIGKILL");
    } catch {
      // Nothing is left of it.
    }
  }
  let code: number | null = null;
  try {
    const child = spawn("git", args, {
      cwd: dir,
      env: { ...(bound?.env ?? process.env), GIT_TERMINAL_PROMPT: "0", LC_ALL: "C", ...env },
      detached: bound !== undefined,
    });
    pid = child.pid;
    child.stdin.on("error", () => {}).end(input, encoding);
    child.stdout.on("data", (chunk) => out.push(chunk));
    child.stderr.on("data", (chunk) => errors.push(chunk));
    if (bound) {
      bound.signal.addEventListener("abort", endGroup);
      timer = setTimeout(() => {
        isLate = true;
        endGroup();
      }, bound.timeoutMs);
      child.once("exit", () => {
        clearTimeout(timer);
        endGroup();
        const giveUp = () => [child.stdout.destroy(), child.stderr.destroy()];
        timer = setTimeout(() => setImmediate(giveUp), DRAIN_MS);
      });
    }
    [code] = await once(child, "close");
  } catch (error) {
    errors.push(Buffer.from(messageOf(error)));
  } finally {
    clearTimeout(timer);
    bound?.signal.removeEventListener("abort", endGroup);
  }
  bound?.signal.throwIfAborted();
  const [stdout, stderr] = [Buffer.concat(out).toString(encoding), Buffer.concat(errors).toString()];
  if (bound && isLate) {
    const cause = `git ${args[0]} was stopped after ${Math.round(bound.timeoutMs / SECOND)} seconds`;
    throw new WaybillError(
      "git_overdue",
      [cause, inOneLine(args[0] === "push" ? stdout : "", stderr)].filter(Boolean).join(": "),
    );
  }
  return { isOk: code === 0, code, stdout, stderr };
}

const LONGEST_COMPLAINT = 8000;

/** Hooks, and git itself, give some reasons on standard output. */
const inOneLine = (stdout: string, stderr: string) =>
  `${stdout}\n${stderr}`
    .trim()
    .slice(-LONGEST_COMPLAINT)
    .split(/[\n\0]/)
    .map((line) => line.trim())
    .filter(Boolean)
    .join("; ");

async function outputOf(dir: string, args: string[], options?: LocalGitOptions): Promise<string> {
  const { isOk, code, stdout, stderr } = await tryGit(dir, args, options);
  if (isOk) return stdout;
  // What a listing had printed by then is no reason, and the settings hold a token.
  const said = inOneLine(args[0] === "commit" ? stdout : "", stderr);
  throw new WaybillError("git_failed", `git ${args[0]} failed: ${said || `exit code ${code}`}`);
}

export async function git(dir: string, args: string[], options?: LocalGitOptions): Promise<string> {
  return (await outputOf(dir, args, options)).trim();
}

/** The fields of a command with `-z`, a byte to a character. Its input is taken in the same way. */
export async function gitFields(dir: string, args: string[], options?: LocalGitOptions): Promise<string[]> {
  return (await outputOf(dir, args, { ...options, encoding: "latin1" })).split("\0").filter(Boolean);
}
