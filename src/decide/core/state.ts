import type { ReceiptBody } from "../../ledger/receipt.ts";
import type { TermRange } from "../../ledger/terms.ts";
import type { Kind, Records } from "./records.ts";

/**
 * The ledger as one command sees it, inside its transaction and after the commands before it.
 * Records are shared and must not be changed in place. A read of something that the store has yet to
 * load abandons the decision by throwing, and it is made again: never catch around a read.
 */
export interface State {
  get<K extends Kind>(kind: K, key: string): Records[K] | undefined;
  /** The distinct keys of the records with a term in any of these ranges, sorted. */
  find(ranges: readonly TermRange[]): string[];
  /** The `seq` that this decision's first receipt will have. */
  nextSeq: number;
}

/** A null value deletes. Blobs are bytes that the rules store and drop but never read. */
export type Change =
  | { [K in Kind]: { kind: K; key: string; value: Records[K] | null } }[Kind]
  | { kind: "blob"; key: string; value: Uint8Array | null };

export interface Decision<Answer> {
  changes: Change[];
  receipts: ReceiptBody[];
  answer: Answer;
}

/** One kind of command's rule. `now` is the ledger's time in milliseconds. Only `stepBack` takes it back. */
export type Rule<Command, Answer> = (state: State, command: Command, now: number) => Decision<Answer>;

export function unchanged<Answer>(answer: Answer): Decision<Answer> {
  return { changes: [], receipts: [], answer };
}
