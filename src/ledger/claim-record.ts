/** A claim, spelled as in a JSON ledger file. Entries that other programs wrote may lack any field. */
export interface Claim {
  /** Absent means COMPLETED. */
  state?: "RESERVED" | "COMPLETED" | "RELEASED";
  handoff_id?: string;
  trace_id?: string;
  from?: string;
  to?: string;
  reserved_at?: string;
  /** An older spelling of `reserved_at`. */
  accepted_at?: string;
  completed_at?: string;
  released_at?: string;
  signature?: "verified" | "absent";
  /** Counts claims of this key, from 1. */
  epoch?: number;
  packet_sha256?: string;
  claim_token_sha256?: string;
  /** Digests of earlier epochs' tokens, none of which is ever taken again. */
  spent_tokens?: string[];
  owned_paths?: string[];
  /** Where `owned_paths` compete with other claims' paths. Absent means among the receiver's claims. */
  arenas?: string[];
  depends_on?: string[];
  approvals_deferred?: string[];
  /** By action name. They outlive a release. */
  effects?: Record<string, FencedEffect>;
}

export interface FencedEffect {
  /** UNCONFIRMED is written before the effect starts, and stays until its outcome is known. */
  state: "EXECUTED" | "UNCONFIRMED";
  epoch?: number;
  at?: string;
  effect_fingerprint?: string;
  receipt_seq?: number;
}

export function stateOf(claim: Claim): NonNullable<Claim["state"]> {
  return claim.state ?? "COMPLETED";
}

/** What the rules may ask of the ledger's claims. */
export interface Claims {
  claim(key: string): Claim | undefined;
  /** Keys of the RESERVED claims in these arenas that may overlap these patterns: all that do, and maybe more. */
  rivals(arenas: readonly string[], patterns: readonly string[]): string[];
}
