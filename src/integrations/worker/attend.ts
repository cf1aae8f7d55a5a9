// One run, from the worker's side: its time limit, its claim, its progress, and what it leaves in the notes.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Brief, OperationView } from "../../api/views.ts";
import { quoted } from "../../api/wording.ts";
import { linesOf } from "../../mcp/plan.ts";
import { afterFailure, FAILING_QUESTION } from "./failing.ts";
import { lastWorkedAt, noteThatItWorked, type RunNotes } from "./notes.ts";
import type { AnswerTo } from "./orders.ts";
import { promptFor } from "./prompt.ts";
import { GRACE_MS } from "./run.ts";
import type { Runner } from "./runner-process.ts";
import type { Worker, WorkerJob } from "./worker.ts";

const HIDDEN_FILES =
  "It ran behind a wall, which hides the home folder. If it needs a file there, start the worker with --read PATH.";

/** The worker's own word that its command fails, as opposed to a question that needs an answer. */
export const failingQuestionOf = ({ question }: OperationView) =>
  question?.text.startsWith(FAILING_QUESTION) ? question.id : undefined;

export async function withdrawFailing(
  { client }: Worker,
  { key, token }: WorkerJob,
  operation: OperationView,
) {
  const question = failingQuestionOf(operation);
  if (question !== undefined) await client.call("withdrawQuestion", { key, claim_token: token, question });
}

/** Reports progress until `ended`. It returns sooner if the claim is lost, since the work is then somebody else's. */
async function watch(
  worker: Worker,
  job: WorkerJob,
  runner: Runner,
  epoch: number | undefined,
  ended: AbortSignal,
): Promise<string> {
  const holder = { key: job.key, claim_token: job.token };
  let isLooking = false;
  async function look(operation: OperationView): Promise<void> {
    isLooking = true;
    try {
      if (!(await runner.order("look", {})).hasAdvanced || ended.aborted) return;
      await withdrawFailing(worker, job, operation);
      await worker.client.call("report", { ...holder, event: "progress", reason: "the work tree changed" });
    } catch {
      // Neither an outage nor a file that git cannot read just now is a reason to stop the command.
    } finally {
      isLooking = false;
    }
  }
  while (await sleep(worker.lookEveryMs, true, { signal: ended }).catch(() => false)) {
    // Not `wait`, by which the broker would take a message for heard.
    const operation = await worker.client
      .call("show", { key: job.key }, { signal: ended })
      .catch(() => undefined);
    if (!operation) continue;
    const { state, cause, claim } = operation;
    if (state === "closed" || claim?.epoch !== epoch || claim?.state === "RELEASED") break;
    const isAtWork =
      ["active", "no_progress", "outcome_failed"].includes(cause) ||
      failingQuestionOf(operation) !== undefined;
    if (isAtWork && !isLooking) void look(operation);
  }
  return "The run was stopped.";
}

async function supervise(
  worker: Worker,
  job: WorkerJob,
  runner: Runner,
  epoch: number | undefined,
  prompt: string,
): Promise<AnswerTo<"run">> {
  const ended = new AbortController();
  const signal = AbortSignal.any([ended.signal, worker.signal]);
  const running = runner.order("run", { prompt });
  const late = "The run took too long, and was stopped.";
  const overdue = worker.timeoutMs ? [sleep(worker.timeoutMs, late, { signal }).catch(() => late)] : [];
  try {
    const first = await Promise.race([running, watch(worker, job, runner, epoch, signal), ...overdue]);
    if (typeof first !== "string") return first;
    runner.order("stop", {}).catch(() => {});
    const outcome = await Promise.race([running, sleep(3 * GRACE_MS, undefined, { signal: ended.signal })]);
    if (!outcome) await runner.close();
    return { error: "", ...outcome, fault: first, wasIdle: false };
  } finally {
    ended.abort();
  }
}

/** The notes after a failure with no sign of work, be it of the command or of what the worker does around it. */
export function afterIdleFailure({ folder }: Worker, notes: RunNotes, error: string): RunNotes {
  const failing = afterFailure(notes.failing, { error, now: Date.now(), workedAt: lastWorkedAt(folder) });
  // Failures in a row count as one run.
  return { ...notes, failing, fault: error, runs: notes.runs + Number(!notes.failing || !failing) };
}

/** Runs the command once. `notes` are those from before it. */
export async function attendRun(
  worker: Worker,
  job: WorkerJob,
  brief: Brief,
  runner: Runner,
  notes: RunNotes,
): Promise<RunNotes> {
  const prompt = await promptFor(worker.client, brief, job.dir, notes);
  const { fault, error, words, usage, wasIdle, head, deniedTools } = await supervise(
    worker,
    job,
    runner,
    notes.epoch,
    prompt,
  );
  const account = { run: randomUUID(), words, usage, commit: head };
  // Words of an earlier run must not pass for this one's.
  const isWorthTelling = words !== undefined || usage !== undefined || notes.words !== undefined;
  const ran = {
    ...notes,
    words,
    deniedTools,
    account: isWorthTelling ? account : undefined,
    failing: undefined,
    runs: notes.runs + 1,
  };
  if (fault === undefined) {
    noteThatItWorked(worker.folder);
    // An outage that the person was told of leaves as many runs as an answer would.
    const runs = (notes.failing?.count ?? 0) >= worker.maxRuns ? 1 : ran.runs;
    return { ...ran, runs, fault, step: "hand in" };
  }
  worker.log(`${job.key}: ${fault}`);
  const described = linesOf(fault, error !== "" && quoted(error));
  if (!wasIdle) return { ...ran, fault: described };
  // A model that is out of reach may be behind the wall, which says what it blocked when it comes down.
  await runner.close();
  const blocked = runner.blockedHosts.length > 0 && `The wall blocked: ${runner.blockedHosts.join(", ")}`;
  const hidden = worker.wall && !worker.agent && HIDDEN_FILES;
  const next = afterIdleFailure(worker, notes, linesOf(described, blocked, hidden));
  const isNews = !notes.failing || words !== notes.words;
  return isNews
    ? { ...next, words: words ?? notes.words, account: words || usage ? account : undefined }
    : next;
}
