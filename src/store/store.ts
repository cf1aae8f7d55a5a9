import type { Head } from "../ledger/chain.ts";
import type { TermRange } from "../ledger/terms.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { IndexEntry, ReceiptQuery } from "./types.ts";

/** A store that is in this process answers at once, which spares a rule from being run again. */
export type Maybe<T> = T | Promise<T>;

export function andThen<T, U>(value: Maybe<T>, next: (value: T) => U): Maybe<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

export const LOCK_WAIT_MS = 60_000;

export const recordId = (kind: string, key: string) => `${kind}/${key}`;

/** The separator sorts below every character of a term, so entries sort by term and then by key. */
export const entryText = ({ term, key }: IndexEntry) => `${term}\x1f${key}`;

export function parseEntry(entry: string): IndexEntry {
  const end = entry.indexOf("\x1f");
  return { term: entry.slice(0, end), key: entry.slice(end + 1) };
}

export const isInRange = (entry: string, { from, to }: TermRange) => entry >= from && entry < to;

export interface StoredHead extends Head {
  /** The ledger's time at the last commit. */
  time: number;
  /** Counts commits, with or without receipts. */
  version: number;
}

export interface StoredReceipt {
  seq: number;
  key: string | null;
  line: string;
}

/** All that one transaction changes. Null deletes. */
export interface Writes {
  head: StoredHead;
  records: Map<string, string | null>;
  blobs: Map<string, Uint8Array | null>;
  /** True adds an index entry. */
  entries: Map<string, boolean>;
  receipts: StoredReceipt[];
  /** Of the records that changed. */
  keys: Set<string>;
}

export interface Reads {
  records(ids: readonly string[]): Maybe<(object | undefined)[]>;
  receipts(query: ReceiptQuery): Maybe<{ seq: number; line: string }[]>;
}

/** Holds the ledger's lock, until one of its last two methods is called. */
export interface Transaction extends Reads {
  head: StoredHead;
  /** The records that `begin` was told are needed, if the store fetched them with the lock. */
  fetched?: (object | undefined)[] | undefined;
  entries(ranges: readonly TermRange[]): Maybe<string[]>;
  /** Durable when it returns. If it throws anything but `commit_unknown`, nothing was written. */
  commit(writes: Writes): Maybe<void>;
  rollback(): Maybe<void>;
}

/** Where a ledger is kept. It decides nothing. */
export interface Store extends Reads {
  /** A store across a network fetches the records that are `needed` as it takes the lock. */
  begin(needed: readonly string[]): Maybe<Transaction>;
  head(): Maybe<StoredHead>;
  /** The first entries of a range that sort after `after`. */
  scan(range: TermRange, after: string, limit: number): Maybe<string[]>;
  blob(key: string): Maybe<Uint8Array | undefined>;
  encode(record: object): string;
  /** Its own clock, if several hosts share it. */
  clock?: (() => number) | undefined;
  /** How often to look for other processes' commits, if there can be any. */
  pollMs?: number | undefined;
  /** Tells of their commits sooner, though it may miss some. */
  listen?: ((listener: (version: number, keys: string[] | undefined) => void) => void) | undefined;
  close(): Maybe<void>;
}

/** The store could not be reached and nothing was written, so trying again is safe. */
export class Unavailable extends WaybillError {
  constructor(cause: string) {
    super("ledger_unavailable", `the ledger cannot be reached: ${cause}`);
  }
}

export const corrupt = (location: string, cause: string) =>
  new WaybillError("ledger_corrupt", `the ledger ${location} cannot be used: ${cause}`);

export const missing = (location: string) =>
  new WaybillError(
    "ledger_missing",
    `there is no ledger in ${location}, and an empty one would forget what has run; restore a backup`,
  );

export const readOnly = () => new WaybillError("ledger_read_only", "the ledger was opened for reading only");
