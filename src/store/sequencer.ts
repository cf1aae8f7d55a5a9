import type { Decision, Rule, State } from "../decide/state.ts";
import { WaybillError } from "../protocol/errors.ts";
import { distinct } from "../protocol/values.ts";
import { Batch, NotLoaded, StoreFailed } from "./batch.ts";
import { checkHead, type KnownHead } from "./head-check.ts";
import { ProvisoFailed } from "./presume.ts";
import { Reader } from "./reader.ts";
import { recordId, type Store, type StoredHead, type Transaction, Unavailable } from "./store.ts";
import type { RecordId, Sealing, Sequencer, SequencerOptions } from "./types.ts";

const BATCH_COMMANDS = 256;
const BATCH_BLOB_BYTES = 16 * 2 ** 20;
const MAX_WAITING = 10_000;
/** Each runs the rest of the batch once more, to save its commands a round trip each. */
const LOOK_AHEADS = 3;
/** A command that goes through a list would otherwise make a round trip, and start again, for each item. */
const MISSES_PER_LOOK_AHEAD = 3;
/** Long enough for a database server to restart. */
const OUTAGE_MS = 15_000;

interface Job {
  decide(state: State, now: number): Decision<unknown>;
  needs: readonly RecordId[];
  proviso: Promise<boolean> | undefined;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

/** Lets everything that is ready in this turn of the event loop join the batch, and waits for nothing else. */
const endOfTurn = () => new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));

/** The only writer. It decides the commands that are waiting in one transaction, and answers after the commit. */
class BatchingSequencer extends Reader implements Sequencer {
  readonly #sealing: Sealing | undefined;
  #waiting: Job[] = [];
  #draining: Promise<void> | undefined;
  #known: KnownHead | undefined;
  #isClosed = false;

  constructor(store: Store, head: StoredHead, { sealing, clock }: SequencerOptions) {
    super(store, head, clock);
    this.#sealing = sealing;
  }

  submit<Command, Answer>(
    rule: Rule<Command, Answer>,
    command: Command,
    needs: readonly RecordId[] = [],
    proviso?: Promise<boolean>,
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new WaybillError("ledger_closed", "the ledger has been closed");
      if (this.#waiting.length >= MAX_WAITING)
        throw new WaybillError(
          "overloaded",
          `${MAX_WAITING} commands are waiting already; try again shortly`,
        );
      this.#waiting.push({
        decide: (state, now) => rule(state, command, now),
        needs,
        proviso,
        resolve,
        reject,
      });
      this.#draining ??= this.#drain();
    });
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    await this.#draining;
    this.stopWatching();
    await this.store.close();
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      await endOfTurn();
      await this.#run(this.#waiting.splice(0, BATCH_COMMANDS));
    }
    this.#draining = undefined;
  }

  async #run(jobs: Job[]): Promise<void> {
    const giveUpAt = performance.now() + OUTAGE_MS;
    for (;;) {
      try {
        return await this.#transact(jobs);
      } catch (error) {
        if (error instanceof Unavailable && performance.now() < giveUpAt)
          await new Promise((resolve) => setTimeout(resolve, 100));
        else return this.#fail(jobs, error);
      }
    }
  }

  /** An error that the store did not foresee may be one command's doing, so each gets a transaction of its own. */
  async #fail(jobs: Job[], error: unknown): Promise<void> {
    const failed = error instanceof Unavailable ? [...jobs, ...this.#waiting.splice(0)] : jobs;
    for (const job of failed) {
      if (jobs.length === 1 || error instanceof WaybillError) job.reject(error);
      else await this.#run([job]);
    }
  }

  async #transact(jobs: Job[]): Promise<void> {
    const needed = distinct(jobs.flatMap(({ needs }) => needs.map(([kind, key]) => recordId(kind, key))));
    const transaction = await this.store.begin(needed);
    const answers: (() => void)[] = [];
    let batch: Batch;
    let unfounded: Set<Job>;
    try {
      const kid = await this.#keyInForce(transaction);
      batch = new Batch(this.store, transaction, this.nowAtLeast(transaction.head.time), this.#sealing, kid);
      await batch.load(needed, transaction.fetched);
      let lookAheads = 0;
      for (const job of jobs) {
        let answer = attempt(batch, job);
        for (let misses = 1; answer instanceof NotLoaded; misses++, answer = attempt(batch, job)) {
          await answer.loading;
          if (jobs.length - answers.length > 2 && lookAheads++ < LOOK_AHEADS)
            await lookAhead(batch, jobs.slice(answers.length));
          else if (misses % MISSES_PER_LOOK_AHEAD === 0) await lookAhead(batch, [job]);
        }
        answers.push(answer);
        if (batch.writes.blobs.size > 0 && blobBytesIn(batch) > BATCH_BLOB_BYTES) break;
      }
      unfounded = await withFailedProviso(jobs);
    } catch (error) {
      await transaction.rollback();
      throw error;
    }
    if (unfounded.size > 0) {
      // The others were decided after these, and perhaps because of them.
      await transaction.rollback();
      for (const job of unfounded) job.reject(new ProvisoFailed());
      // No newcomer joins them, or a stream of forgeries would undo their batch again and again.
      const others = jobs.filter((job) => !unfounded.has(job));
      return others.length > 0 ? this.#run(others) : undefined;
    }
    if (batch.isEmpty) await transaction.rollback();
    else {
      const { head, keys } = batch.writes;
      await transaction.commit(batch.writes);
      this.#known = { seq: head.seq, digest: head.digest, kid: batch.kid };
      this.announce(head.version, keys);
    }
    this.#waiting.unshift(...jobs.slice(answers.length));
    for (const answer of answers) answer();
  }

  /** Verifies any head that this process did not write. */
  async #keyInForce(transaction: Transaction): Promise<string> {
    const { head } = transaction;
    if (!this.#sealing) return "";
    if (this.#known?.digest !== head.digest || this.#known.seq !== head.seq) {
      const [last] = await transaction.receipts({ newestFirst: true, limit: 1 });
      this.#known = checkHead(head, last, this.#sealing, this.#known);
    }
    return this.#known.kid;
  }
}

/** Decides one command into the batch, and gives what tells its caller once the batch is durable. */
function attempt(batch: Batch, job: Job): NotLoaded | (() => void) {
  try {
    const decision = job.decide(batch, batch.writes.head.time);
    batch.apply(decision);
    return () => job.resolve(decision.answer);
  } catch (error) {
    if (error instanceof StoreFailed) throw error.cause;
    return error instanceof NotLoaded ? error : () => job.reject(error);
  }
}

function lookAhead(batch: Batch, jobs: readonly Job[]): Promise<void> {
  return batch.lookAhead(jobs.map((job) => () => job.decide(batch, batch.writes.head.time)));
}

async function withFailedProviso(jobs: readonly Job[]): Promise<Set<Job>> {
  const failed = new Set<Job>();
  for (const job of jobs) if (job.proviso && !(await job.proviso)) failed.add(job);
  return failed;
}

function blobBytesIn({ writes }: Batch): number {
  return [...writes.blobs.values()].reduce((sum, bytes) => sum + (bytes?.length ?? 0), 0);
}

export async function sequence(store: Store, options: SequencerOptions = {}): Promise<Sequencer> {
  try {
    return new BatchingSequencer(store, await store.head(), options);
  } catch (error) {
    await store.close();
    throw error;
  }
}
