import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { WaybillError } from "../../protocol/errors.ts";

/** 2.38 brought `merge-tree --write-tree`, on which the rule for touched paths rests. */
export async function assertGitVersion(): Promise<void> {
  const needed = "the broker needs git 2.38 or later";
  const { stdout } = await promisify(execFile)("git", ["version"], { timeout: 30_000 }).catch((cause) => {
    throw new WaybillError("git_unusable", `${needed}, and could not run git from PATH`, { cause });
  });
  const [, major, minor] = /(\d+)\.(\d+)/.exec(stdout) ?? [];
  const isRecent = Number(major) > 2 || (Number(major) === 2 && Number(minor) >= 38);
  if (!isRecent) throw new WaybillError("git_unusable", `${needed}, and found ${stdout.trim()}`);
}
