import type { Claim } from "../ledger/claim.ts";

/** Everything that the ledger keeps beside its receipts, by kind. Each record is plain JSON. */
export interface Records {
  claim: Claim;
}

export type Kind = keyof Records;

/** The index entries of a record. The store keeps them in step with it. */
export function termsOf<K extends Kind>(_kind: K, _key: string, _record: Records[K]): string[] {
  return [];
}
