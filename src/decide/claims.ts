import type { Claims } from "../ledger/claim.ts";
import { rivalRanges } from "../ledger/territory.ts";
import type { State } from "./state.ts";

export function claimsIn(state: State): Claims {
  return {
    claim: (key) => state.get("claim", key),
    rivals: (arenas, patterns) => state.find(rivalRanges(arenas, patterns)),
  };
}
