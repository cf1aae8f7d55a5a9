import type { Kind, Records } from "../decide/records.ts";
import type { TermRange } from "../ledger/terms.ts";
import { entryText, parseEntry, recordId, type Store } from "./store.ts";
import type { IndexEntry, LedgerReader, ReceiptQuery } from "./types.ts";

type Listener = Parameters<LedgerReader["onCommit"]>[0];

/** Reads of committed state, the ledger's time, and word of commits. */
export class Reader implements LedgerReader {
  protected readonly store: Store;
  readonly #clock: () => number;
  readonly #listeners = new Set<Listener>();
  #time: number;
  /** The listeners have heard of every commit up to this one. */
  #version: number;
  #poll: ReturnType<typeof setInterval> | undefined;

  constructor(store: Store, head: { time: number; version: number }, clock: (() => number) | undefined) {
    this.store = store;
    this.#clock = clock ?? store.clock ?? Date.now;
    this.#time = head.time;
    this.#version = head.version;
  }

  now(): number {
    return this.nowAtLeast(0);
  }

  protected nowAtLeast(time: number): number {
    this.#time = Math.max(this.#time, time, Math.floor(this.#clock()));
    return this.#time;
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
      this.store.listen?.((version, keys) => this.announce(version, keys && new Set(keys)));
      this.#poll = setInterval(() => this.#lookForCommits(), this.store.pollMs);
      this.#poll.unref();
    }
    return () => this.#listeners.delete(listener);
  }

  async #lookForCommits(): Promise<void> {
    try {
      const { version, time } = await this.store.head();
      this.nowAtLeast(time);
      this.announce(version, undefined);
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
