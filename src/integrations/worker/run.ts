import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pushOf } from "../../api/brief.ts";
import { GIT_PUSH, GITHUB_PULL_REQUEST } from "../../api/effect-types.ts";
import type { Brief } from "../../api/views.ts";
import type { Client } from "../../client/client.ts";
import { TASK_FILE } from "../../client/compose.ts";
import { parseExpectation } from "../../lifecycle/expectation.ts";
import { describeTask } from "../../mcp/common-tools.ts";
import { describeTerms, linesOf } from "../../mcp/plan.ts";
import { filesFolderOf } from "../../mcp/workplace.ts";
import { causeOf } from "../../node/files.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { printable } from "../../protocol/printable.ts";
import { SECOND } from "../../protocol/time.ts";
import { hasAdvanced, reportIfAdvanced } from "../progress.ts";

const GRACE_MS = 5 * SECOND;

export interface Worker {
  client: Client;
  folder: string;
  command: [string, ...string[]];
  /** The command's whole environment. */
  env: NodeJS.ProcessEnv;
  maxRuns: number;
  lookEveryMs: number;
  timeoutMs: number | undefined;
  signal: AbortSignal;
  log(line: string): void;
}

export interface WorkerJob {
  key: string;
  token: string;
  brief: Brief;
  dir: string;
}

/** Beside a push, a result that is handed in must stay out of the commits. */
export const resultsFolderOf = ({ brief, dir }: WorkerJob) => (pushOf(brief) ? filesFolderOf(dir) : dir);

async function promptFor({ client }: Worker, job: WorkerJob, feedback: string | undefined): Promise<string> {
  const { brief } = job;
  const outcome = parseExpectation(brief.expected_artifact);
  return linesOf(
    describeTerms(brief),
    await describeTask(client, brief),
    `Work in the current folder. ${TASK_FILE} and the attachments are in .git/waybill.`,
    pushOf(brief) && "When you exit with 0, your changes are committed and proposed for you. Do not push.",
    brief.effects.some(({ type }) => ![GIT_PUSH, GITHUB_PULL_REQUEST].includes(type)) &&
      'Propose each action that is not a push with: waybill propose "$WAYBILL_KEY" ACTION --param NAME=TEXT',
    outcome.kind === "file" && printable(`Write the result to ${join(resultsFolderOf(job), outcome.path)}.`),
    'If you need a decision, run: waybill ask "$WAYBILL_KEY" QUESTION, and exit. You are run again with the answer.',
    feedback !== undefined && `\nYour earlier work is still in the folder. Since then:\n${feedback}`,
  ).concat("\n");
}

/** Reports progress until `ended`. It returns sooner if the claim is lost, since the work is then somebody else's. */
async function watch({ client, lookEveryMs }: Worker, { key, token, dir }: WorkerJob, ended: AbortSignal) {
  while (await sleep(lookEveryMs, true, { signal: ended }).catch(() => false)) {
    // Neither an outage nor a file that git cannot read just now is a reason to stop the command.
    const standing = await client.call("wait", { key, claim_token: token }).catch(() => undefined);
    if (standing?.decision === "REJECT") return;
    if (standing?.decision === "SETTLED") await reportIfAdvanced(client, key, token, dir).catch(() => {});
  }
}

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // Nothing is left of it.
  }
}

/** Runs the command once, with the prompt on its standard input. Gives what went wrong, if anything did. */
export async function runCommand(worker: Worker, job: WorkerJob, feedback: string | undefined) {
  const promptFile = join(job.dir, ".git", "waybill-prompt.md");
  writeFileSync(promptFile, await promptFor(worker, job, feedback));
  await hasAdvanced(job.dir);
  worker.signal.throwIfAborted();
  const [program, ...args] = worker.command;
  const input = openSync(promptFile, "r");
  const child = spawn(program, args, {
    cwd: job.dir,
    env: { ...worker.env, WAYBILL_KEY: job.key, WAYBILL_PROMPT_FILE: promptFile },
    stdio: [input, process.stderr, process.stderr],
    // A group of its own, so that what it starts ends with it.
    detached: true,
  });
  closeSync(input);
  const exit = once(child, "exit").catch((cause) => {
    throw new WaybillError("command_failed", `cannot run ${program}: ${causeOf(cause)}`, { cause });
  });
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, worker.signal]);
  const watching = watch(worker, job, signal);
  const overdue = worker.timeoutMs ? [sleep(worker.timeoutMs, "late", { signal }).catch(() => {})] : [];
  try {
    const first = await Promise.race([exit, watching, ...overdue]);
    signalGroup(child.pid, "SIGTERM");
    await Promise.race([exit, sleep(GRACE_MS, undefined, { ref: false })]);
    signalGroup(child.pid, "SIGKILL");
    const [code, killedBy] = await exit;
    if (!Array.isArray(first))
      return first === "late" ? "The run took too long, and was stopped." : "The run was stopped.";
    return code === 0 ? undefined : `The run ended with ${killedBy ?? `exit code ${code}`}.`;
  } finally {
    ended.abort();
    await watching;
  }
}
