import { existsSync } from "node:fs";
import { ClaimTokens } from "../../client/claim-tokens.ts";
import type { Client } from "../../client/client.ts";
import { describeState, linesOf, nextStep } from "../../mcp/plan.ts";
import { findPushSource, workFolderOf } from "../../mcp/workplace.ts";
import { heldWork } from "../held.ts";
import { reportIfAdvanced } from "../progress.ts";

/** The claims that are live for this folder, and on which the next move is the agent's. */
async function* activeClaims(client: Client, cwd: string) {
  const tokens = new ClaimTokens(client.identity);
  for (const { operation, token } of await heldWork(client, (key) => tokens.find(key, cwd))) {
    const { operation_id: key, state } = operation;
    if (state === "waiting" || state === "uncertain") continue;
    if ((await client.call("wait", { key, claim_token: token })).decision === "SETTLED")
      yield { key, token, operation: await client.call("show", { key }) };
  }
}

export async function reportProgress(client: Client, cwd: string): Promise<void> {
  for await (const { key, token, operation } of activeClaims(client, cwd)) {
    const own = workFolderOf(process.env.CLAUDE_PROJECT_DIR || cwd, key);
    const dir = existsSync(own) ? own : operation.brief && (await findPushSource(cwd, operation.brief))?.dir;
    if (dir !== undefined) await reportIfAdvanced(client, key, token, dir);
  }
}

/** Why the agent should not stop yet, or nothing. */
export async function unfinishedWork(client: Client, cwd: string): Promise<string> {
  const lines: string[] = [];
  for await (const { operation } of activeClaims(client, cwd))
    lines.push(`${describeState(operation)} ${nextStep(operation)}`);
  const advice = "If you cannot go on, call its ask tool. Do not say that the work is done.";
  return lines.length > 0 ? linesOf("You hold unfinished Waybill work.", ...lines, advice) : "";
}
