import { BARRIER } from "../../api/vocabulary.ts";
import type { Claim } from "../../ledger/claim-record.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { listed } from "../../protocol/reasons.ts";
import { rule } from "../core/draft.ts";
import { note } from "../core/journal.ts";

/** Takes in another ledger's claims: all of them or, if any key means something else here, none. */
export const importClaims = rule(
  (draft, { claims, sha256 }: { claims: [string, Claim][]; sha256: string }) => {
    const isKnown = (key: string, claim: Claim) => canonical(draft.claim(key) ?? null) === canonical(claim);
    const fresh = claims.filter(([key, claim]) => !isKnown(key, claim));
    const taken = fresh.map(([key]) => key).filter((key) => draft.claim(key) || draft.get("operation", key));
    if (taken.length > 0)
      throw new WaybillError(
        "key_in_use",
        `nothing was copied, since the broker has other work under ${listed(taken)}`,
      );
    if (fresh.length === 0) return { imported: 0, receipt: undefined };
    for (const [key, claim] of fresh) draft.put("claim", key, claim);
    const details = { claims: fresh.length, claims_sha256: sha256 };
    return {
      imported: fresh.length,
      receipt: note(draft, undefined, { kind: "ledger", decision: "imported", actor: BARRIER, details }),
    };
  },
);
