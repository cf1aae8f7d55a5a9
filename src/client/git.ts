// Git in an agent's own checkout, with its user's settings. The broker's runner reads none of those.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { WaybillError } from "../protocol/errors.ts";

interface GitResult {
  isOk: boolean;
  stdout: string;
  stderr: string;
}

interface LocalGitOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
}

export function tryGit(
  dir: string,
  args: string[],
  { env, input }: LocalGitOptions = {},
): Promise<GitResult> {
  const running = promisify(execFile)("git", args, {
    cwd: dir,
    env: { ...process.env, GIT_TERMINAL_PROMPT: "0", LC_ALL: "C", ...env },
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  running.child.stdin?.on("error", () => {}).end(input);
  return running.then(
    (output) => ({ isOk: true, ...output }),
    ({ stdout = "", stderr, message }) => ({ isOk: false, stdout, stderr: stderr || message }),
  );
}

export async function git(dir: string, args: string[], options?: LocalGitOptions): Promise<string> {
  const { isOk, stdout, stderr } = await tryGit(dir, args, options);
  if (isOk) return stdout.trim();
  throw new WaybillError("git_failed", `git ${args[0]} failed: ${stderr.trim().replace(/\s*\n\s*/g, "; ")}`);
}
