import type { Claim } from "../ledger/claim.ts";
import { territoryTerms } from "../ledger/territory.ts";

/** Everything that the ledger keeps beside its receipts, by kind. Each record is plain JSON. */
export interface Records {
  claim: Claim;
}

export type Kind = keyof Records;

const INDEXES: { [K in Kind]?: (record: Records[K]) => string[] } = {
  claim: territoryTerms,
};

/** A record's distinct index entries. The store keeps them in step with it. No two kinds share a term. */
export function termsOf<K extends Kind>(kind: K, record: Records[K]): string[] {
  return INDEXES[kind]?.(record) ?? [];
}
