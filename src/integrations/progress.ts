import { randomUUID } from "node:crypto";
import { appendFileSync, copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Client } from "../client/client.ts";
import { git } from "../client/git.ts";
import { isDirty, stageAll } from "../client/work-tree.ts";

const gitFolderOf = (dir: string) => git(dir, ["rev-parse", "--absolute-git-dir"]);

/** Names what the work tree holds, committed or not. Touching a file does not change it, nor does an ignored one. */
export async function contentOf(dir: string): Promise<string> {
  const gitDir = await gitFolderOf(dir);
  const env = { GIT_INDEX_FILE: join(gitDir, `waybill-index-${randomUUID()}`) };
  try {
    // The real index knows which files need no hashing.
    if (existsSync(join(gitDir, "index"))) copyFileSync(join(gitDir, "index"), env.GIT_INDEX_FILE);
    await stageAll(dir, env);
    return await git(dir, ["write-tree"], { env });
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true });
  }
}

/** Whether the work tree holds something that it never held at an earlier look. */
export async function hasAdvanced(dir: string, known?: string): Promise<boolean> {
  const log = join(await gitFolderOf(dir), "waybill-seen");
  const seen = existsSync(log) ? readFileSync(log, "utf8") : undefined;
  const content = known ?? (await contentOf(dir));
  if (seen?.includes(content)) return false;
  appendFileSync(log, `${content}\n`);
  return seen !== undefined || isDirty(dir);
}

/** A heartbeat is not progress, and neither is going back and forth between two versions. */
export async function reportIfAdvanced(client: Client, key: string, claim_token: string, dir: string) {
  if (await hasAdvanced(dir))
    await client.call("report", { key, claim_token, event: "progress", reason: "the work tree changed" });
}
