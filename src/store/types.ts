import type { Kind, Records } from "../decide/core/records.ts";
import type { Rule } from "../decide/core/state.ts";
import type { Head } from "../ledger/chain.ts";
import type { TermRange } from "../ledger/terms.ts";
import type { Crypto, Signer } from "../protocol/crypto.ts";

export type RecordId = readonly [kind: Kind, key: string];

/** How receipts are signed. A ledger opened without it keeps claims and no receipts. */
export interface Sealing {
  crypto: Crypto;
  /** Signs a chain's first receipt. */
  firstKid: string;
  /** Throws, naming the kid, if this process does not hold that key. */
  signerFor(kid: string): Signer;
}

export interface SequencerOptions {
  sealing?: Sealing | undefined;
  /** Epoch milliseconds. By default the host's clock, or on PostgreSQL the server's. */
  clock?: (() => number) | undefined;
  /** Takes the ledger back to a clock that is far behind it. Without this rule its time waits for the clock. */
  stepBack?: Rule<{ from: number }, void> | undefined;
}

export interface OpenOptions extends SequencerOptions {
  /** False makes a ledger that does not exist yet an error. */
  create?: boolean | undefined;
  /** Creates and writes nothing. A ledger that does not exist reads as empty. */
  readOnly?: boolean | undefined;
  /** The most that are opened to PostgreSQL for reading. */
  connections?: number | undefined;
}

export interface ReceiptQuery {
  after?: number | undefined;
  before?: number | undefined;
  /** Only those filed under this operation. */
  key?: string | undefined;
  newestFirst?: boolean | undefined;
  limit: number;
}

/** Reads see committed state only, and everything whose `submit` has answered, at any broker. */
export interface LedgerReader {
  /** The ledger's time, which steps back only with a receipt that says so. */
  now(): number;
  get<K extends Kind>(kind: K, key: string): Promise<Records[K] | undefined>;
  getMany<K extends Kind>(kind: K, keys: readonly string[]): Promise<(Records[K] | undefined)[]>;
  /** In the order of term, then key. `after` resumes from an entry that an earlier scan gave. */
  scan(range: TermRange, options: { limit: number; after?: IndexEntry | undefined }): Promise<IndexEntry[]>;
  blob(key: string): Promise<Uint8Array | undefined>;
  receipts(query: ReceiptQuery): Promise<{ seq: number; line: string }[]>;
  head(): Promise<Head>;
  /**
   * Calls back after commits, at any broker, with the keys of the records that changed, or with undefined
   * when any may have. Gives the function that stops it.
   */
  onCommit(listener: (keys: ReadonlySet<string> | undefined) => void): () => void;
}

export interface IndexEntry {
  term: string;
  key: string;
}

/** The ledger's only writer. */
export interface Sequencer extends LedgerReader {
  /**
   * Decides one command in its turn, and answers once its changes and receipts are durable.
   * `needs` only saves round trips: it names records to load with the rest of the batch.
   */
  submit<Command, Answer>(
    rule: Rule<Command, Answer>,
    command: Command,
    needs?: readonly RecordId[],
  ): Promise<Answer>;
  /** Commits the head and nothing else. */
  touch(): Promise<void>;
  /** Whether the store refused the last commit that held more than the head. */
  readonly hasFailedWrite: boolean;
  /** Whether the ledger's time is about to step back. Any command takes that step first. */
  readonly isAheadOfClock: boolean;
  /** Takes a step back that is due, and stores the time if it has moved far, so that a restart knows what has expired. */
  keepTime(): Promise<void>;
  /** Finishes what was submitted. */
  close(): Promise<void>;
}
