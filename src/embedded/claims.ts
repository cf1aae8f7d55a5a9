import type { State } from "../decide/core/state.ts";
import type { Claims } from "../ledger/claim-record.ts";
import { rivalRanges } from "../ledger/path-index.ts";

export function claimsIn(state: State): Claims {
  return {
    claim: (key) => state.get("claim", key),
    rivals: (arenas, patterns) => state.find(rivalRanges(arenas, patterns)),
  };
}
