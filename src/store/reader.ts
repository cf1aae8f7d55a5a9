import { LONGEST_WAIT_MS, stepsSoFar } from "../decide/core/clock.ts";
import { CONTROL, type Control, type Kind, type Records } from "../decide/core/records.ts";
import type { TermRange } from "../ledger/terms.ts";
import { entryText, parseEntry, recordId, type Store, type StoredHead } from "./store.ts";
import type { IndexEntry, LedgerReader, ReceiptQuery, SequencerOptions } from "./types.ts";

type Listener = Parameters<LedgerReader["onCommit"]>[0];

/** Reads of committed state, the ledger's time, and word of commits. */
export class Reader implements LedgerReader {
  protected readonly store: Store;
  readonly #clock: () => number;
  readonly #listeners = new Set<Listener>();
  readonly #followsSteps: boolean;
  #time: number;
  /** The latest head that was seen, and how often the ledger's time had stepped back by then. */
  #seen: { head: StoredHead; steps: number };
  /** The listeners have heard of every commit up to this one. */
  #version: number;
  #poll: ReturnType<typeof setInterval> | undefined;

  constructor(
    store: Store,
    head: StoredHead,
    control: Control | undefined,
    { clock, stepBack }: SequencerOptions,
  ) {
    this.store = store;
    this.#clock = clock ?? store.clock ?? Date.now;
    this.#followsSteps = stepBack !== undefined;
    this.#time = head.time;
    this.#seen = { head, steps: stepsSoFar(control) };
    this.#version = head.version;
  }

  now(): number {
    this.#time = Math.max(this.#time, Math.floor(this.#clock()));
    return this.#time;
  }

  /** The clock's time, if the ledger's is too far ahead to wait for it. */
  protected clockFarBehind(): number | undefined {
    const clock = Math.floor(this.#clock());
    return this.#followsSteps && clock < this.#time - LONGEST_WAIT_MS ? clock : undefined;
  }

  protected get storedTime(): number {
    return this.#seen.head.time;
  }

  /** Takes in a stored head. `control` must not have been read after it. */
  protected see(head: StoredHead, control: Control | undefined): void {
    const steps = stepsSoFar(control);
    // A step at any broker settles it for all, or each would declare its own.
    this.#time = steps === this.#seen.steps ? Math.max(this.#time, head.time) : head.time;
    this.#seen = { head, steps };
  }

  async get<K extends Kind>(kind: K, key: string): Promise<Records[K] | undefined> {
    return (await this.store.records([recordId(kind, key)]))[0] as Records[K] | undefined;
  }

  async getMany<K extends Kind>(kind: K, keys: readonly string[]): Promise<(Records[K] | undefined)[]> {
    return (await this.store.records(keys.map((key) => recordId(kind, key)))) as (Records[K] | undefined)[];
  }

  async scan(
    range: TermRange,
    { limit, after }: { limit: number; after?: IndexEntry | undefined },
  ): Promise<IndexEntry[]> {
    return (await this.store.scan(range, after ? entryText(after) : "", limit)).map(parseEntry);
  }

  async blob(key: string) {
    return this.store.blob(key);
  }

  async receipts(query: ReceiptQuery) {
    return this.store.receipts(query);
  }

  async head() {
    const { seq, digest } = await this.store.head();
    return { seq, digest };
  }

  onCommit(listener: Listener): () => void {
    this.#listeners.add(listener);
    if (this.#poll === undefined && this.store.pollMs !== undefined) {
      this.store.listen?.((version, keys) => {
        this.announce(version, keys && new Set(keys));
        if (this.#followsSteps && (keys?.includes(CONTROL) ?? true)) this.#lookForCommits();
      });
      this.#poll = setInterval(() => this.#lookForCommits(), this.store.pollMs);
      this.#poll.unref();
    }
    return () => this.#listeners.delete(listener);
  }

  async #lookForCommits(): Promise<void> {
    try {
      const seen = this.#seen;
      const control = this.#followsSteps ? await this.get("control", CONTROL) : undefined;
      const head = await this.store.head();
      // What a transaction has seen in the meantime may be newer.
      if (this.#seen === seen) this.see(head, control);
      this.announce(head.version, undefined);
    } catch {
      // The next look that succeeds finds whatever this one missed.
    }
  }

  /** After a gap in the versions, anything may have changed. */
  protected announce(version: number, keys: ReadonlySet<string> | undefined): void {
    if (version <= this.#version) return;
    const changed = version === this.#version + 1 ? keys : undefined;
    this.#version = version;
    for (const listener of this.#listeners) {
      try {
        listener(changed);
      } catch {
        // The commit stands. Were this taken for its failure, its commands would be decided twice.
      }
    }
  }

  protected stopWatching(): void {
    clearInterval(this.#poll);
  }
}
