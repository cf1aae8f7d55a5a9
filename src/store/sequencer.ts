import { unfinishedStep } from "../decide/core/clock.ts";
import { CONTROL, type Control } from "../decide/core/records.ts";
import { type Decision, type Rule, type State, unchanged } from "../decide/core/state.ts";
import { WaybillError } from "../protocol/errors.ts";
import { distinct } from "../protocol/values.ts";
import { Batch, NotLoaded, StoreFailed } from "./batch.ts";
import { checkHead, type KnownHead } from "./head-check.ts";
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
/** An idle ledger stores its time this often. */
const STORE_TIME_MS = 60_000;

const CONTROL_ID = recordId("control", CONTROL);

/** A batch that holds this rule is committed even if it changes nothing. */
const touch: Rule<undefined, void> = () => unchanged(undefined);

interface QueuedRule {
  decide(state: State, now: number): Decision<unknown>;
  needs: readonly RecordId[];
  isTouch?: boolean;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

/** Lets everything that is ready in this turn of the event loop join the batch, and waits for nothing else. */
const endOfTurn = () => new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));

/** The only writer. It decides the commands that are waiting in one transaction, and answers after the commit. */
class BatchingSequencer extends Reader implements Sequencer {
  hasFailedWrite = false;
  readonly #sealing: Sealing | undefined;
  readonly #stepBack: SequencerOptions["stepBack"];
  #waiting: QueuedRule[] = [];
  #draining: Promise<void> | undefined;
  #known: KnownHead | undefined;
  #isClosed = false;

  constructor(store: Store, head: StoredHead, control: Control | undefined, options: SequencerOptions) {
    super(store, head, control, options);
    this.#sealing = options.sealing;
    this.#stepBack = options.stepBack;
  }

  submit<Command, Answer>(
    rule: Rule<Command, Answer>,
    command: Command,
    needs: readonly RecordId[] = [],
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
        isTouch: Object.is(rule, touch),
        resolve,
        reject,
      });
      this.#draining ??= this.#drain();
    });
  }

  touch(): Promise<void> {
    return this.submit(touch, undefined);
  }

  get isAheadOfClock(): boolean {
    return this.clockFarBehind() !== undefined;
  }

  async keepTime(): Promise<void> {
    if (this.isAheadOfClock || this.now() - this.storedTime > STORE_TIME_MS) await this.touch();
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

  async #run(jobs: QueuedRule[]): Promise<void> {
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
  async #fail(jobs: QueuedRule[], error: unknown): Promise<void> {
    const failed = error instanceof Unavailable ? [...jobs, ...this.#waiting.splice(0)] : jobs;
    for (const job of failed) {
      if (jobs.length === 1 || error instanceof WaybillError) job.reject(error);
      else await this.#run([job]);
    }
  }

  /** What a transaction decides, and at what time: the jobs, unless the ledger must first step back. */
  #agenda(
    jobs: QueuedRule[],
    head: StoredHead,
    control: Control | undefined,
  ): { jobs: QueuedRule[]; time: number } {
    this.see(head, control);
    const stepBack = this.#stepBack;
    const from = this.now();
    const to = unfinishedStep(control) ? head.time : this.clockFarBehind();
    if (!stepBack || to === undefined) return { jobs, time: from };
    const step: QueuedRule = {
      decide: (state, now) => stepBack(state, { from }, now),
      needs: [],
      resolve: () => this.#waiting.unshift(...jobs),
      reject(error) {
        for (const job of jobs) job.reject(error);
      },
    };
    return { jobs: [step], time: to };
  }

  async #transact(asked: QueuedRule[]): Promise<void> {
    const named = asked.flatMap(({ needs }) => needs.map(([kind, key]) => recordId(kind, key)));
    const needed = distinct(this.#stepBack ? [CONTROL_ID, ...named] : named);
    const transaction = await this.store.begin(needed);
    const answers: (() => void)[] = [];
    let batch: Batch;
    let jobs: QueuedRule[];
    try {
      const kid = await this.#keyInForce(transaction);
      const fetched = transaction.fetched ?? (await transaction.records(needed));
      const control = this.#stepBack && (fetched[0] as Control | undefined);
      const agenda = this.#agenda(asked, transaction.head, control);
      jobs = agenda.jobs;
      batch = new Batch(this.store, transaction, agenda.time, this.#sealing, kid);
      await batch.load(needed, fetched);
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
    } catch (error) {
      await transaction.rollback();
      throw error;
    }
    if (batch.isEmpty && !jobs.some(({ isTouch }) => isTouch)) await transaction.rollback();
    else await this.#commit(transaction, batch);
    this.#waiting.unshift(...jobs.slice(answers.length));
    for (const answer of answers) answer();
  }

  async #commit(transaction: Transaction, batch: Batch): Promise<void> {
    const { head, keys } = batch.writes;
    try {
      await transaction.commit(batch.writes);
    } catch (error) {
      this.hasFailedWrite ||= !batch.isEmpty;
      throw error;
    }
    this.hasFailedWrite &&= batch.isEmpty;
    this.#known = { seq: head.seq, digest: head.digest, kid: batch.kid };
    this.see(head, this.#stepBack && batch.get("control", CONTROL));
    this.announce(head.version, keys);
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
function attempt(batch: Batch, job: QueuedRule): NotLoaded | (() => void) {
  try {
    const decision = job.decide(batch, batch.writes.head.time);
    batch.apply(decision);
    return () => job.resolve(decision.answer);
  } catch (error) {
    if (error instanceof StoreFailed) throw error.cause;
    return error instanceof NotLoaded ? error : () => job.reject(error);
  }
}

function lookAhead(batch: Batch, jobs: readonly QueuedRule[]): Promise<void> {
  return batch.lookAhead(jobs.map((job) => () => job.decide(batch, batch.writes.head.time)));
}

function blobBytesIn({ writes }: Batch): number {
  return [...writes.blobs.values()].reduce((sum, bytes) => sum + (bytes?.length ?? 0), 0);
}

export async function sequence(store: Store, options: SequencerOptions = {}): Promise<Sequencer> {
  try {
    const [control] = options.stepBack ? await store.records([CONTROL_ID]) : [];
    return new BatchingSequencer(store, await store.head(), control as Control | undefined, options);
  } catch (error) {
    await store.close();
    throw error;
  }
}
