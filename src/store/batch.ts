import { termsOf } from "../decide/core/indexes.ts";
import type { Kind, Records } from "../decide/core/records.ts";
import type { Change, Decision, State } from "../decide/core/state.ts";
import { type Head, seal } from "../ledger/chain.ts";
import type { ReceiptBody } from "../ledger/receipt.ts";
import type { TermRange } from "../ledger/terms.ts";
import { WaybillError } from "../protocol/errors.ts";
import {
  andThen,
  entryText,
  isInRange,
  type Maybe,
  parseEntry,
  recordId,
  type Store,
  type StoredReceipt,
  type Transaction,
  type Writes,
} from "./store.ts";
import type { Sealing } from "./types.ts";

/** Abandons a decision until something that it read has been loaded. */
export class NotLoaded {
  readonly loading: Promise<unknown>;

  constructor(loading: Promise<unknown>) {
    this.loading = loading;
  }
}

/** The store failed, which is no one command's fault. */
export class StoreFailed {
  readonly cause: unknown;

  constructor(cause: unknown) {
    this.cause = cause;
  }
}

function atOnce(load: () => Maybe<unknown>): void {
  let loaded: Maybe<unknown>;
  try {
    loaded = load();
  } catch (cause) {
    throw new StoreFailed(cause);
  }
  if (loaded instanceof Promise) throw new NotLoaded(loaded);
}

/** The commands of one transaction. Each sees what those before it decided, and nothing is written until the end. */
export class Batch implements State {
  readonly writes: Writes;
  /** The key that signs the next receipt. */
  kid: string;
  readonly #store: Store;
  readonly #transaction: Transaction;
  readonly #sealing: Sealing | undefined;
  readonly #records = new Map<string, object | undefined>();
  readonly #found = new Map<string, string[]>();
  /** While looking ahead, what is missing is noted here instead of being loaded. */
  #wanted: { ids: Set<string>; queries: Map<string, readonly TermRange[]> } | undefined;

  constructor(
    store: Store,
    transaction: Transaction,
    now: number,
    sealing: Sealing | undefined,
    kid: string,
  ) {
    const { head } = transaction;
    this.#store = store;
    this.#transaction = transaction;
    this.#sealing = sealing;
    this.kid = kid;
    this.writes = {
      head: { ...head, time: now, version: head.version + 1 },
      records: new Map(),
      blobs: new Map(),
      entries: new Map(),
      receipts: [],
      keys: new Set(),
    };
  }

  get nextSeq(): number {
    return this.writes.head.seq + 1;
  }

  get isEmpty(): boolean {
    const { records, blobs, receipts } = this.writes;
    return records.size + blobs.size + receipts.length === 0;
  }

  load(ids: readonly string[], fetched = this.#transaction.records(ids)): Maybe<void> {
    return andThen(fetched, (records) => {
      for (const [index, id] of ids.entries()) this.#records.set(id, records[index]);
    });
  }

  /**
   * Rehearses decisions as if all that is not loaded were absent, and loads what they asked for in one round trip.
   * Nothing that they decide or throw is kept, so a wrong guess costs only time.
   */
  async lookAhead(decisions: readonly (() => unknown)[]): Promise<void> {
    const wanted = { ids: new Set<string>(), queries: new Map<string, readonly TermRange[]>() };
    this.#wanted = wanted;
    for (const decide of decisions) {
      try {
        decide();
      } catch {
        // It fails in its turn, if it still does then.
      }
    }
    this.#wanted = undefined;
    const all = [...wanted.queries.values()].flat();
    const distinct = [...new Map(all.map((range) => [`${range.from}\n${range.to}`, range])).values()];
    const [entries] = await Promise.all([this.#transaction.entries(distinct), this.load([...wanted.ids])]);
    for (const [query, ranges] of wanted.queries) {
      this.#found.set(
        query,
        entries.filter((entry) => ranges.some((range) => isInRange(entry, range))),
      );
    }
  }

  get<K extends Kind>(kind: K, key: string): Records[K] | undefined {
    const id = recordId(kind, key);
    if (!this.#records.has(id)) {
      if (this.#wanted) this.#wanted.ids.add(id);
      else atOnce(() => this.load([id]));
    }
    return this.#records.get(id) as Records[K] | undefined;
  }

  find(ranges: readonly TermRange[]): string[] {
    const query = ranges.map(({ from, to }) => `${from}\n${to}`).join("\n");
    if (this.#wanted && !this.#found.has(query)) {
      this.#wanted.queries.set(query, ranges);
      return [];
    }
    if (!this.#found.has(query)) {
      atOnce(() => andThen(this.#transaction.entries(ranges), (entries) => this.#found.set(query, entries)));
    }
    const changed = this.writes.entries;
    const entries = this.#found.get(query)?.filter((entry) => changed.get(entry) !== false) ?? [];
    for (const [entry, isAdded] of changed) {
      if (isAdded && ranges.some((range) => isInRange(entry, range))) entries.push(entry);
    }
    return [...new Set(entries.map((entry) => parseEntry(entry).key))].sort();
  }

  /** All that can fail comes first, so a decision is taken whole or leaves no trace. */
  apply({ changes, receipts }: Decision<unknown>): void {
    const latest = new Map(changes.map((change) => [recordId(change.kind, change.key), change]));
    const steps = [...latest.values()].map((change) => this.#prepare(change));
    const sealed = this.#seal(receipts, changes.length > 0);
    for (const step of steps) step();
    this.writes.receipts.push(...sealed.receipts);
    Object.assign(this.writes.head, sealed.head);
    this.kid = sealed.kid;
  }

  #prepare(change: Change): () => void {
    const { key } = change;
    const { records, blobs, keys } = this.writes;
    if (change.kind === "blob") return () => blobs.set(key, change.value);
    const { kind, value } = change;
    const before = this.get(kind, key);
    const [was, is] = [before ? termsOf(kind, before) : [], value ? termsOf(kind, value) : []];
    const text = value && this.#store.encode(value);
    return () => {
      this.#records.set(recordId(kind, key), value ?? undefined);
      records.set(recordId(kind, key), text);
      keys.add(key);
      this.#index(key, was, is, false);
      this.#index(key, is, was, true);
    };
  }

  /** Adds or removes the terms that are not among the others. An entry that comes and goes in one batch is never written. */
  #index(key: string, terms: string[], others: string[], isAdded: boolean): void {
    const { entries } = this.writes;
    const kept = new Set(others);
    for (const term of terms) {
      if (kept.has(term)) continue;
      const entry = entryText({ term, key });
      if (!entries.delete(entry)) entries.set(entry, isAdded);
    }
  }

  #seal(
    bodies: readonly ReceiptBody[],
    isChange: boolean,
  ): { receipts: StoredReceipt[]; head: Head; kid: string } {
    const { seq, digest, time } = this.writes.head;
    const sealing = this.#sealing;
    const sealed = { receipts: [] as StoredReceipt[], head: { seq, digest }, kid: this.kid };
    if (!sealing && seq > 0 && isChange) {
      throw new WaybillError(
        "ledger_sealed",
        "this ledger keeps signed receipts, so only the holder of its key may change it",
      );
    }
    if (!sealing) return sealed;
    for (const body of bodies) {
      const next = seal(body, sealed.head, time, sealing.signerFor(sealed.kid), sealing.crypto);
      sealed.receipts.push({ seq: next.seq, key: body.handoff?.idempotency_key ?? null, line: next.line });
      sealed.head = { seq: next.seq, digest: next.digest };
      sealed.kid = body.next_key?.kid ?? sealed.kid;
    }
    return sealed;
  }
}
