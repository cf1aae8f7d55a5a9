import { extname } from "node:path";
import { parentPort, type ResourceLimits, Worker } from "node:worker_threads";

/** Node posts on the same port, as under --watch, so only its ticket says which job a message answers. */
interface Ticketed<Content> {
  ticket: number;
  content: Content;
}

/** The library and the bundled command both keep their workers in these folders, beside this file's own. */
const FOLDERS = { "verify-worker": "node", "inspection-worker": "connectors" };

/** The worker's side of a `Thread`. */
export function answerJobs<Job>(answer: (job: Job) => unknown): void {
  parentPort?.on("message", async ({ ticket, content }: Ticketed<Job>) =>
    parentPort?.postMessage({ ticket, content: await answer(content) }),
  );
}

/** A worker that answers jobs. It keeps the process alive only while it owes an answer. */
export class Thread<Job, Answer> {
  readonly #waiting = new Map<number, (answer: Answer | undefined) => void>();
  readonly #worker: Worker;
  #tickets = 0;
  failure: unknown;

  constructor(name: keyof typeof FOLDERS, resourceLimits: ResourceLimits) {
    const url = new URL(`../${FOLDERS[name]}/${name}${extname(import.meta.url)}`, import.meta.url);
    // The caller's flags, such as --eval, are not meant for it.
    this.#worker = new Worker(url, { execArgv: [], resourceLimits });
    this.#worker.on("message", (message?: Ticketed<Answer>) => {
      if (message) this.#answer(message.ticket, message.content);
    });
    this.#worker.on("error", (error) => this.#fail(error));
    this.#worker.on("exit", (code) => this.#fail(new Error(`it ended with code ${code}`)));
  }

  get backlog(): number {
    return this.#waiting.size;
  }

  /** Undefined if the thread has failed. */
  async ask(job: Job): Promise<Answer | undefined> {
    if (this.failure) return undefined;
    return new Promise((resolve) => {
      const ticket = ++this.#tickets;
      this.#worker.postMessage({ ticket, content: job });
      if (this.#waiting.set(ticket, resolve).size === 1) this.#worker.ref();
    });
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }

  #answer(ticket: number, answer: Answer | undefined): void {
    this.#waiting.get(ticket)?.(answer);
    if (this.#waiting.delete(ticket) && this.#waiting.size === 0) this.#worker.unref();
  }

  #fail(cause: unknown): void {
    this.failure ??= cause;
    for (const ticket of this.#waiting.keys()) this.#answer(ticket, undefined);
  }
}
