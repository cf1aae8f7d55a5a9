import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import type { Terms } from "../ledger/verify-link.ts";
import type { Span } from "../ledger/verify-span.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import type { Block } from "./lines.ts";

export interface Job {
  block: Block;
  terms: Terms;
}

type Answer = Span | undefined;

/** The library and the bundled command both keep the worker in a folder `node` beside this file's own. */
const workerUrl = () => new URL(`../node/verify-worker${extname(import.meta.url)}`, import.meta.url);

/** Under a low ceiling the engine collects garbage sooner, which keeps a long run's memory flat. */
const HEAP = { maxYoungGenerationSizeMb: 8, maxOldGenerationSizeMb: 256 };
/** Parsing more than this could fill that heap, so such a block is left to the caller. */
const MAX_JOB_BYTES = 2 ** 21;

/** A worker answers its jobs in order. */
class Thread {
  readonly waiting: ((answer: Answer) => void)[] = [];
  // The caller's flags, such as --eval, are not meant for it.
  readonly worker = new Worker(workerUrl(), { execArgv: [], resourceLimits: HEAP });
  failure: unknown;

  constructor() {
    this.worker.on("message", (answer: Answer) => this.waiting.shift()?.(answer));
    this.worker.on("error", (error) => {
      this.failure = error;
      for (const resolve of this.waiting.splice(0)) resolve(undefined);
    });
  }
}

/** Threads that verify blocks of lines. They start with the first job. */
export class VerifyPool {
  readonly #size: number;
  readonly #threads: Thread[] = [];

  constructor(size: number) {
    this.#size = size;
  }

  /** Never rejects, since the caller awaits its jobs one at a time. Once a thread has failed, it throws. */
  verify(job: Job): Promise<Answer> {
    if (job.block.bytes.length > MAX_JOB_BYTES) return Promise.resolve(undefined);
    while (this.#threads.length < this.#size) this.#threads.push(new Thread());
    const cause = this.#threads.find(({ failure }) => failure)?.failure;
    if (cause) {
      throw new WaybillError("worker_failed", `a verifying thread failed: ${messageOf(cause)}`, { cause });
    }
    const idlest = this.#threads.reduce((a, b) => (b.waiting.length < a.waiting.length ? b : a));
    return new Promise((resolve) => {
      idlest.waiting.push(resolve);
      idlest.worker.postMessage(job);
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }
}
