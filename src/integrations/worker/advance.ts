// A claim's way from one step to the next. Each is saved first, so any worker in the folder can go on from there.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describeNotice } from "../../api/notices.ts";
import type { Brief, OperationDetail, OperationView } from "../../api/views.ts";
import { ENDED_STATES } from "../../api/vocabulary.ts";
import { isOutage } from "../../client/waiting.ts";
import { linesOf } from "../../mcp/plan.ts";
import { refusalReply } from "../../mcp/tool.ts";
import { WORK_FOLDER, workFolderOf } from "../../mcp/workplace.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { explain } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import { tryLock } from "../../store/file-lock.ts";
import { heldWork } from "../held.ts";
import { afterIdleFailure, attendRun, failingQuestionOf, withdrawFailing } from "./attend.ts";
import { FAILING_QUESTION, type Failing, isRetryDue, pauseAfter } from "./failing.ts";
import { afterNews, callsForRun, isReceivers, newsIn, whatIsPending } from "./news.ts";
import { lastWorkedAt, type RunNotes, readNotes, saveNotes } from "./notes.ts";
import { FATAL_CODES, Runner } from "./runner-process.ts";
import { describeBlocked } from "./unchanged.ts";
import type { Worker, WorkerJob } from "./worker.ts";

const RETRY_PAUSES_MS = [1, 4, 16].map((seconds) => seconds * SECOND);

export const isFatal = (error: unknown) => error instanceof WaybillError && FATAL_CODES.includes(error.code);

/** Why the worker can do no more for now. */
export type Rest = "ended" | "lost" | "waiting" | "backing off" | "needs a person";

function notesOn({ folder }: Worker, { operation_id, claim, attempts }: OperationDetail): RunNotes {
  const saved = readNotes(folder, operation_id);
  const fresh = { epoch: claim?.epoch, runs: 0, step: "run", heard: 0 } as const;
  return { ...(saved && saved.epoch === claim?.epoch ? saved : fresh), attempt: attempts };
}

/** Whether `advance` would do anything, as far as the list of held work says. */
export function needsTending({ folder }: Worker, operation: OperationView): boolean {
  const notes = readNotes(folder, operation.operation_id);
  if (operation.state === "uncertain") return false;
  if (notes?.attempt !== operation.attempts || notes.account) return true;
  if (notes.step === "wait") return newsIn(operation, notes) !== undefined && !operation.question;
  if (!notes.failing || newsIn(operation, notes)?.kind === "answered") return true;
  return isRetryDue(notes.failing, Date.now(), lastWorkedAt(folder));
}

/** One call of `advance`. Its runner starts when it is first needed. */
class Turn {
  readonly #worker: Worker;
  readonly #job: WorkerJob;
  #runner: Runner | undefined;

  constructor(worker: Worker, key: string, token: string) {
    this.#worker = worker;
    this.#job = { key, token, dir: workFolderOf(worker.folder, key) };
  }

  get #holder() {
    return { key: this.#job.key, claim_token: this.#job.token };
  }

  #save(notes: RunNotes): undefined {
    saveNotes(this.#worker.folder, this.#job.key, notes);
  }

  #log(line: string): void {
    this.#worker.log(`${this.#job.key}: ${line}`);
  }

  async #start(brief: Brief): Promise<Runner> {
    this.#runner ??= await Runner.start(this.#worker, this.#job, brief);
    return this.#runner;
  }

  async close(): Promise<void> {
    await this.#runner?.close();
    this.#runner = undefined;
  }

  /** The words go before the work that they are about, so that no review opens without them. */
  async #sendAccount(notes: RunNotes): Promise<RunNotes> {
    if (!notes.account) return notes;
    await this.#worker.client.call("account", { ...notes.account, ...this.#holder });
    this.#save({ ...notes, account: undefined });
    return { ...notes, account: undefined };
  }

  async #handIn(operation: OperationDetail, brief: Brief, before: RunNotes): Promise<RunNotes> {
    const runner = await this.#start(brief);
    const { head, fault } = await runner.order("commit", { brief });
    const account = before.account && { ...before.account, commit: head };
    const notes = {
      ...(await this.#sendAccount({ ...before, account })),
      failing: undefined,
      fault: undefined,
    };
    const { notice, staged } = operation;
    if (head && staged?.some(({ pins }) => pins.commit === head)) return { ...notes, step: "wait" };
    const denial =
      notice?.kind === "denied"
        ? { commit: notes.staged, text: describeNotice(notice, brief.key) }
        : undefined;
    // A worker that is stopped now may have staged it.
    if (head && !denial) this.#save({ ...notes, staged: head });
    const { wall } = this.#worker;
    const order = { brief, denial, deniedTools: notes.deniedTools, stopsIfUntouched: wall !== undefined };
    const handIn = async () => (await this.#start(brief)).order("handIn", order);
    let reply = fault === undefined ? await handIn() : { decision: "ERROR", text: fault };
    if (reply.decision === "UNTOUCHED") {
      // The wall may be why nothing was done, and it says what it blocked only when it comes down.
      await this.close();
      const told = notes.toldBlocked ?? [];
      const blocked = runner.blockedHosts.filter((host) => !told.includes(host));
      if (blocked.length > 0) {
        const feedback = describeBlocked(blocked, wall?.allowFlags);
        return { ...notes, toldBlocked: [...told, ...blocked], feedback, step: "ask" };
      }
      order.stopsIfUntouched = false;
      reply = await handIn();
    }
    for (const pauseMs of RETRY_PAUSES_MS) {
      if (reply.decision !== "REJECT" || explain(reply.codes?.[0] ?? "")?.state !== "retryable") break;
      await sleep(pauseMs, undefined, { signal: this.#worker.signal });
      reply = await handIn();
    }
    this.#log(reply.text);
    if (reply.decision === "EXECUTED") return notes;
    const heard = !notice || callsForRun(notice) ? notes.heard : notice.receipt;
    if (reply.decision === "STAGED") return { ...notes, heard, step: "wait", staged: reply.head };
    if (reply.decision === "ASK") return { ...notes, heard, feedback: reply.text, step: "ask" };
    if (!["REJECT", "ERROR"].includes(reply.decision)) return { ...notes, heard, step: "wait" };
    return { ...notes, heard, feedback: reply.text, step: isReceivers(reply.codes?.[0]) ? "run" : "ask" };
  }

  async #run(operation: OperationDetail, brief: Brief, notes: RunNotes): Promise<RunNotes> {
    const { client, maxRuns, signal } = this.#worker;
    const runner = await this.#start(brief);
    if (operation.waiting_for?.startsWith("retry:"))
      await client.call("report", {
        ...this.#holder,
        event: "progress",
        reason: "the command is tried again",
      });
    this.#log(notes.failing ? "trying the command again" : `run ${notes.runs + 1} of at most ${maxRuns}`);
    // A run that takes its worker down with it counts too.
    this.#save({ ...notes, runs: notes.runs + Number(!notes.failing) });
    const next = await attendRun(this.#worker, this.#job, brief, runner, notes).catch((error) => {
      this.#save(notes);
      throw error;
    });
    if (next.fault !== undefined) await this.close();
    return signal.aborted && next.fault !== undefined ? notes : next;
  }

  async #ask(text: string): Promise<void> {
    const answer = await this.#worker.client.call("ask", {
      ...this.#holder,
      text: text.slice(0, 16_000).toWellFormed(),
    });
    this.#log(answer.decision === "REJECT" ? refusalReply(answer).text : "asked its sender what to do");
  }

  /** Each sender is told once, however many handoffs and workers the failure holds up. Gives whether by this handoff. */
  async #tellOnce(operation: OperationView, { count, error }: Failing): Promise<boolean> {
    const { client, folder, maxRuns } = this.#worker;
    if (operation.question) return true;
    const unlock = count >= maxRuns && tryLock(join(folder, WORK_FOLDER, ".telling"));
    if (!unlock) return false;
    try {
      const held = await heldWork(client, (key) => (readNotes(folder, key)?.failing ? "" : undefined));
      const isTold = ({ operation: other }: (typeof held)[number]) =>
        other.from === operation.from && failingQuestionOf(other) !== undefined;
      if (held.some(isTold)) return false;
      const advice =
        "While it runs, the worker tries again and leaves the queue alone. Answer to have it try at once.";
      // A list of work shows only the start of a question.
      const gist = (error.match(/(?<=^ {2}\| ).*/gm)?.at(-1) ?? error).slice(0, 200);
      await this.#ask(linesOf(`${FAILING_QUESTION} ${gist}`, gist !== error && error, advice));
      return true;
    } finally {
      unlock();
    }
  }

  async #backOff(operation: OperationView, failing: Failing): Promise<Rest> {
    this.#log(`the next try is in ${pauseAfter(failing.count) / SECOND} seconds, and no new work is taken`);
    if (await this.#tellOnce(operation, failing)) return "needs a person";
    const reason = "retry:a failure of the worker's command";
    if (operation.waiting_for !== reason && !operation.staged)
      await this.#worker.client.call("report", { ...this.#holder, event: "waiting", reason });
    return "backing off";
  }

  /** Does one thing. Gives why there is no more to do, if that is so. */
  async step(): Promise<Rest | undefined> {
    const worker = this.#worker;
    const { key } = this.#job;
    const look = () => worker.client.call("wait", this.#holder);
    const first = await look();
    // A wait that delivers a message is settled, whatever is pending.
    const standing =
      first.decision === "SETTLED" && callsForRun(first.operation.notice) ? await look() : first;
    const operation = await worker.client.call("show", { key });
    const { brief, state } = operation;
    let notes = notesOn(worker, operation);
    const isLost = standing.decision === "REJECT";
    const isEnded = ENDED_STATES.includes(state);
    const isTold = failingQuestionOf(operation) !== undefined;
    const pending = standing.decision === "PENDING" && !isTold ? whatIsPending(operation) : undefined;
    const isPending = pending !== undefined && (notes.step === "wait" || pending !== notes.wokenFrom);
    const news = newsIn(operation, notes);
    const hasActed = isPending || news?.kind === "answered" || news?.kind === "denied";
    const mayWake = notes.step !== "hand in" || notes.runs < worker.maxRuns;
    const isWoken = mayWake && !operation.question && callsForRun(news);
    const goesOn = !isEnded && state !== "uncertain" && !hasActed && !isWoken;
    if (!isLost && !(goesOn && notes.step === "hand in")) notes = await this.#sendAccount(notes);
    if (isEnded) return "ended";
    if (isLost || !brief) return "lost";
    if (state === "uncertain") return "needs a person";
    if (isTold && !notes.failing) return void (await withdrawFailing(worker, this.#job, operation));

    if (news && (isWoken || (notes.step === "wait" && !isPending)))
      return this.#save({ ...afterNews(notes, brief, news), wokenFrom: pending });
    if (notes.step === "wait") {
      this.#save(notes);
      return standing.decision === "PENDING" && !notes.hasGivenUp ? "waiting" : "needs a person";
    }
    // The command has asked, proposed or completed by itself, or a person has replied to what the notes do not show yet.
    if (hasActed && operation.question && !isTold) this.#log(`its agent has asked ${operation.question.to}`);
    if (hasActed)
      return this.#save({ ...notes, step: "wait", failing: isPending ? undefined : notes.failing });
    if (notes.failing && !isRetryDue(notes.failing, Date.now(), lastWorkedAt(worker.folder)))
      return this.#backOff(operation, notes.failing);
    if (notes.step === "ask" || (notes.step === "run" && notes.runs >= worker.maxRuns && !notes.failing)) {
      const last = linesOf(notes.feedback, notes.fault) || "The last run was cut short.";
      await this.#ask(`The worker stopped after run ${notes.runs}. Answer to have it try again.\n${last}`);
      return this.#save({ ...notes, step: "wait", hasGivenUp: true });
    }
    try {
      return this.#save(
        await (notes.step === "run"
          ? this.#run(operation, brief, notes)
          : this.#handIn(operation, brief, notes)),
      );
    } catch (error) {
      if (worker.signal.aborted || isFatal(error) || (error instanceof WaybillError && isOutage(error)))
        throw error;
      await this.close();
      this.#log(messageOf(error));
      const next = afterIdleFailure(worker, notesOn(worker, operation), messageOf(error));
      return this.#save(next.failing ? next : { ...next, step: "ask" });
    }
  }
}

/** Takes a claim as far as it can go without waiting for somebody else. The caller holds its lock. */
export async function advance(worker: Worker, key: string, token: string): Promise<Rest> {
  const turn = new Turn(worker, key, token);
  try {
    for (;;) {
      worker.signal.throwIfAborted();
      const rest = await turn.step();
      if (rest) return rest;
    }
  } finally {
    await turn.close();
  }
}
