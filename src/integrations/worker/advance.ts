import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describeNotice } from "../../api/notices.ts";
import type { OperationDetail } from "../../api/views.ts";
import { ENDED_STATES } from "../../api/vocabulary.ts";
import { git } from "../../client/git.ts";
import { owedEffects } from "../../mcp/plan.ts";
import { isFailure, refusalReply } from "../../mcp/tool.ts";
import { openWorkFolder, workFolderOf } from "../../mcp/workplace.ts";
import { readJson, writeJson } from "../../node/files.ts";
import { explain } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import { handIn } from "./hand-in.ts";
import { runCommand, type Worker, type WorkerJob } from "./run.ts";

const RETRY_PAUSES_MS = [1, 4, 16].map((seconds) => seconds * SECOND);

/** What a restarted worker must know of a claim. It is saved before each step. */
interface RunNotes {
  epoch: number | undefined;
  runs: number;
  step: "run" | "hand in" | "ask" | "wait";
  /** The receipt of the latest notice that was acted on. */
  heard: number;
  feedback?: string | undefined;
  /** The commit that was staged last. */
  staged?: string | undefined;
  hasGivenUp?: boolean | undefined;
}

/** Why the worker can do no more for now. */
export type Rest = "ended" | "lost" | "waiting" | "needs a person";

const notesFile = ({ folder }: Worker, key: string) => `${workFolderOf(folder, key)}.json`;

function notesOn(worker: Worker, { operation_id, claim }: OperationDetail): RunNotes {
  const file = notesFile(worker, operation_id);
  const saved = existsSync(file) ? (readJson(file, "the worker's notes") as unknown as RunNotes) : undefined;
  return saved && saved.epoch === claim?.epoch
    ? saved
    : { epoch: claim?.epoch, runs: 0, step: "run", heard: 0 };
}

/** After a wait: a landing is followed by the report of completion, and other news by another run. */
function afterNews(
  notes: RunNotes,
  { key, brief }: WorkerJob,
  { notice }: OperationDetail,
): RunNotes | undefined {
  if (!notice || notice.receipt <= notes.heard) return undefined;
  const heard = { ...notes, heard: notice.receipt, feedback: describeNotice(notice, key) };
  if (notice.kind === "executed" && owedEffects(brief).length === 0) return { ...heard, step: "hand in" };
  if (notes.hasGivenUp)
    return {
      ...heard,
      step: "run",
      runs: 0,
      hasGivenUp: false,
      feedback: `${notes.feedback}\n${heard.feedback}`,
    };
  return { ...heard, step: isReceivers(notice.reasons?.[0]?.code) ? "run" : "ask" };
}

/** Another run cannot mend what an operator or the sender must. */
const isReceivers = (code = "") => ["receiver", "nobody", undefined].includes(explain(code)?.actor);

async function afterHandingIn(
  worker: Worker,
  job: WorkerJob,
  operation: OperationDetail,
  notes: RunNotes,
): Promise<RunNotes> {
  const { notice } = operation;
  const denial =
    notice?.kind === "denied" ? { commit: notes.staged, text: describeNotice(notice, job.key) } : undefined;
  let reply = await handIn(worker, job, denial);
  for (const pauseMs of RETRY_PAUSES_MS) {
    if (reply.decision !== "REJECT" || explain(reply.codes?.[0] ?? "")?.state !== "retryable") break;
    await sleep(pauseMs, undefined, { signal: worker.signal });
    reply = await handIn(worker, job, denial);
  }
  worker.log(`${job.key}: ${reply.text}`);
  if (reply.decision === "EXECUTED") return notes;
  const heard = notice?.receipt ?? notes.heard;
  if (reply.decision === "STAGED")
    return { ...notes, heard, step: "wait", staged: await git(job.dir, ["rev-parse", "HEAD"]) };
  if (!isFailure(reply)) return { ...notes, heard, step: "wait" };
  return { ...notes, heard, feedback: reply.text, step: isReceivers(reply.codes?.[0]) ? "run" : "ask" };
}

/** Takes a claim as far as it can go without waiting for somebody else. */
export async function advance(worker: Worker, key: string, token: string): Promise<Rest> {
  const { client } = worker;
  let dir: string | undefined;
  for (;;) {
    worker.signal.throwIfAborted();
    const standing = await client.call("wait", { key, claim_token: token });
    const operation = await client.call("show", { key });
    const { brief, state, notice } = operation;
    if (ENDED_STATES.includes(state)) return "ended";
    if (standing.decision === "REJECT" || !brief) return "lost";
    if (state === "uncertain") return "needs a person";
    const notes = notesOn(worker, operation);
    const save = (next: RunNotes) => writeJson(notesFile(worker, key), next, { replace: true });
    const isPending = standing.decision === "PENDING";
    if (isPending && notes.step === "wait") return notes.hasGivenUp ? "needs a person" : "waiting";
    const job = { key, token, brief, dir: dir ?? workFolderOf(worker.folder, key) };

    if (notes.step === "wait") {
      const next = afterNews(notes, job, operation);
      if (!next) return "needs a person";
      save(next);
      continue;
    }
    dir ??= await openWorkFolder(client, worker.folder, brief, token, (line) =>
      worker.log(`${key}: ${line}`),
    );
    if (isPending || (notice?.kind === "answered" && notice.receipt > notes.heard)) {
      // The command has asked, proposed or completed by itself.
      save({ ...notes, step: "wait" });
    } else if (notes.step === "hand in") {
      save(await afterHandingIn(worker, job, operation, notes));
    } else if (notes.step === "run" && notes.runs < worker.maxRuns) {
      const started = { ...notes, runs: notes.runs + 1 };
      save(started);
      worker.log(`${key}: run ${started.runs} of at most ${worker.maxRuns}`);
      const fault = await runCommand(worker, job, notes.feedback).catch((error) => {
        save(notes);
        throw error;
      });
      if (worker.signal.aborted) save(notes);
      else save(fault === undefined ? { ...started, step: "hand in" } : { ...started, feedback: fault });
      if (fault !== undefined) worker.log(`${key}: ${fault}`);
    } else {
      const last = notes.feedback ?? "The last run was cut short.";
      const text = `The worker stopped after run ${notes.runs}. Answer to have it try again.\n${last}`;
      const answer = await client.call("ask", { key, claim_token: token, text: text.slice(0, 16_000) });
      worker.log(
        `${key}: ${answer.decision === "REJECT" ? refusalReply(answer).text : "asked its sender what to do"}`,
      );
      save({ ...notes, step: "wait", hasGivenUp: true });
    }
  }
}
