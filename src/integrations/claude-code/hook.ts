import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Client } from "../../client/client.ts";
import { guidanceFor } from "../guard.ts";

const LOOK_EVERY_MS = 30_000;

export interface HookInput {
  hook_event_name: string;
  cwd: string;
  tool_input?: { command?: unknown };
  stop_hook_active?: boolean;
}

/** Most calls end here, with one look at a file's time. */
function isLookDue(cwd: string): boolean {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const stamp = join(cache, "waybill", "looked", cwd.replace(/\W/g, "_").slice(-200));
  const lookedAt = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (Math.abs(Date.now() - lookedAt) < LOOK_EVERY_MS) return false;
  mkdirSync(dirname(stamp), { recursive: true });
  writeFileSync(stamp, "");
  return true;
}

/** What Claude Code is to be told, if anything. It waits for this before each command, so the client loads late. */
export async function answerHook(
  input: HookInput,
  connect: () => Promise<Client>,
): Promise<object | undefined> {
  const { hook_event_name: hookEventName, cwd } = input;
  if (hookEventName === "PreToolUse") {
    const command = input.tool_input?.command;
    const permissionDecisionReason = typeof command === "string" && (await guidanceFor(command, cwd));
    if (!permissionDecisionReason) return undefined;
    return { hookSpecificOutput: { hookEventName, permissionDecision: "deny", permissionDecisionReason } };
  }
  // Under waybill work, the worker reports progress and hands the work in.
  if (process.env.WAYBILL_KEY) return undefined;
  if (hookEventName === "PostToolUse" && isLookDue(cwd))
    await (await import("./claims.ts")).reportProgress(await connect(), cwd);
  if (hookEventName !== "Stop" || input.stop_hook_active) return undefined;
  const reason = await (await import("./claims.ts")).unfinishedWork(await connect(), cwd);
  return reason ? { decision: "block", reason } : undefined;
}
