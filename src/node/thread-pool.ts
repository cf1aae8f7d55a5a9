import type { Thread } from "./thread.ts";

/** An owner holds one thread at a time, so two leave one for everybody else. Each more would cost memory. */
const MAX_THREADS = 2;
/** Most jobs end sooner than a thread starts, so the second starts only once a job has run this long. */
const PATIENCE_MS = 100;
const SPARE_THREAD_MS = 30_000;

export interface TimeLimits {
  /** For one job. Its thread is then ended. */
  runMs: number;
  /** For a job's turn to come. */
  waitMs: number;
}

export class Overdue extends Error {
  readonly limitMs: number;
  readonly hasStarted: boolean;

  constructor(limitMs: number, hasStarted: boolean) {
    super(`the job ${hasStarted ? "ran" : "waited"} for over ${limitMs} ms`);
    this.limitMs = limitMs;
    this.hasStarted = hasStarted;
  }
}

/** Runs jobs that may never end. Their owners take turns, so that no owner's jobs keep another's waiting for long. */
export class ThreadPool<Job> {
  readonly #start: () => Thread<Job, unknown>;
  readonly #limits: TimeLimits;
  /** For each owner with jobs, in the order of their turns: what starts each job. */
  readonly #waiting = new Map<string, Set<() => void>>();
  /** For each owner whose job is running, whether that has outlasted our patience. */
  readonly #running = new Map<string, { isSlow: boolean }>();
  readonly #idle: Thread<Job, unknown>[] = [];
  #retiring: NodeJS.Timeout | undefined;

  constructor(start: () => Thread<Job, unknown>, limits: TimeLimits) {
    this.#start = start;
    this.#limits = limits;
  }

  /** Throws `Overdue` past a limit, and the thread's own error if it fails. */
  async run(owner: string, job: Job): Promise<unknown> {
    await this.#turnOf(owner);
    const patience = setTimeout(() => {
      this.#running.set(owner, { isSlow: true });
      this.#giveTurns();
    }, PATIENCE_MS);
    try {
      return await this.#ask(this.#idle.pop() ?? this.#start(), job);
    } finally {
      clearTimeout(patience);
      this.#running.delete(owner);
      const rest = this.#waiting.get(owner);
      this.#waiting.delete(owner);
      if (rest?.size) this.#waiting.set(owner, rest);
      this.#giveTurns();
    }
  }

  #turnOf(owner: string): Promise<void> {
    const { waitMs } = this.#limits;
    const jobs = this.#waiting.get(owner) ?? new Set();
    this.#waiting.set(owner, jobs);
    return new Promise((resolve, reject) => {
      const limit = setTimeout(() => {
        jobs.delete(begin);
        reject(new Overdue(waitMs, false));
      }, waitMs);
      function begin(): void {
        clearTimeout(limit);
        jobs.delete(begin);
        resolve();
      }
      jobs.add(begin);
      this.#giveTurns();
    });
  }

  #giveTurns(): void {
    for (const [owner, [begin]] of this.#waiting) {
      const running = [...this.#running.values()];
      if (running.length >= MAX_THREADS || !running.every(({ isSlow }) => isSlow)) return;
      if (!begin || this.#running.has(owner)) continue;
      this.#running.set(owner, { isSlow: false });
      begin();
    }
  }

  async #ask(thread: Thread<Job, unknown>, job: Job): Promise<unknown> {
    const { runMs } = this.#limits;
    const limit = setTimeout(() => {
      thread.failure ??= new Overdue(runMs, true);
      void thread.close();
    }, runMs);
    const answer = await thread.ask(job).finally(() => clearTimeout(limit));
    if (thread.failure) throw thread.failure;
    if (this.#idle.push(thread) > 1) {
      this.#retiring ??= setTimeout(() => {
        this.#retiring = undefined;
        for (const spare of this.#idle.splice(1)) void spare.close();
      }, SPARE_THREAD_MS).unref();
    }
    return answer;
  }
}
