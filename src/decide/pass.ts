import { ordinal, term } from "../ledger/terms.ts";

/** Stands in for an identity's bearer token for a while, and for no longer than that token lasts. */
export interface Pass {
  use: "sign_in" | "session";
  tokenSha256: string;
  expiresAt: number;
}

export const passTerms = ({ expiresAt }: Pass) => [term("pass", ordinal(expiresAt))];
