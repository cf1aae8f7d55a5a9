import type { LinkTerms } from "../ledger/verify-link.ts";
import type { Span } from "../ledger/verify-span.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import type { LineBlock } from "./lines.ts";
import { Thread } from "./thread.ts";

export interface VerifyJob {
  block: LineBlock;
  terms: LinkTerms;
}

/** Under a low ceiling the engine collects garbage sooner, which keeps a long run's memory flat. */
const HEAP = { maxYoungGenerationSizeMb: 8, maxOldGenerationSizeMb: 256 };
/** Parsing more than this could fill that heap, so such a block is left to the caller. */
const MAX_JOB_BYTES = 2 ** 21;

/** Threads that verify blocks of lines. They start with the first job. */
export class VerifyPool {
  readonly #size: number;
  readonly #threads: Thread<VerifyJob, Span>[] = [];

  constructor(size: number) {
    this.#size = size;
  }

  /** Never rejects, since the caller awaits its jobs one at a time. Once a thread has failed, it throws. */
  verify(job: VerifyJob): Promise<Span | undefined> {
    if (job.block.bytes.length > MAX_JOB_BYTES) return Promise.resolve(undefined);
    while (this.#threads.length < this.#size) this.#threads.push(new Thread("verify-worker", HEAP));
    const cause = this.#threads.find(({ failure }) => failure)?.failure;
    if (cause) {
      throw new WaybillError("worker_failed", `a verifying thread failed: ${messageOf(cause)}`, { cause });
    }
    return this.#threads.reduce((a, b) => (b.backlog < a.backlog ? b : a)).ask(job);
  }

  async close(): Promise<void> {
    await Promise.all(this.#threads.map((thread) => thread.close()));
  }
}
