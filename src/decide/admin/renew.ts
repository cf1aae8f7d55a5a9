// After a restore no token is trusted that may have been replaced since. Its owner's key renews it.
import { distinct } from "../../protocol/values.ts";
import { assertRegistryVersion, rule, StaleCheck } from "../core/draft.ts";
import type { RegistryVersion, Renewal } from "../core/records.ts";
import { install, type RegistryChange } from "./registry.ts";

type Tokens = RegistryVersion["tokens"];

/** In front of a digest it matches no token, while its identity stays enrolled. */
const VOID = "void:";

const bare = (digest: string) => digest.replace(VOID, "");

export const voided = (tokens: Tokens): Tokens => tokens.map(([name, digest]) => [name, VOID + bare(digest)]);

/** A renewal for each void token. `history` is the tokens of every earlier registry. */
export function renewalsFor(tokens: Tokens, history: Tokens): [string, Omit<Renewal, "restore">][] {
  return tokens
    .filter(([, token]) => token.startsWith(VOID))
    .map(([name, token]) => {
      const last = bare(token);
      const had = distinct(history.filter(([owner]) => owner === name).map(([, digest]) => bare(digest)));
      return [name, { token, last, replaced: had.filter((digest) => digest !== last) }];
    });
}

/**
 * Whether the holder of this token may ask. A token that the ledger never knew was made in the time that was lost,
 * so it is later than the last one known, and may take over from it once. Rotating or revoking ends the renewal.
 */
export function mayRenew(renewal: Renewal, inForce: string | undefined, held: string): boolean {
  const { token, last, replaced, renewedFrom } = renewal;
  if (inForce !== token || held === token || replaced.includes(held)) return false;
  return renewedFrom === undefined || renewedFrom === held || renewedFrom === last;
}

interface Renewing extends RegistryChange {
  name: string;
  renewal: Renewal;
  registryVersion: number;
}

export const renew = rule((draft, { name, renewal, registryVersion, ...change }: Renewing) => {
  assertRegistryVersion(draft, registryVersion);
  if (draft.get("renewal", name)?.restore !== renewal.restore) throw new StaleCheck();
  draft.put("renewal", name, renewal);
  return install(draft, name, "renewed", change);
});
