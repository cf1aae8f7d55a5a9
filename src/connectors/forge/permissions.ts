// Whether a token may do all that the broker will ask of a forge, learnt without changing anything there.
import { askForge, unreadable } from "./api.ts";
import type { Forge, Shortfall } from "./forge.ts";

/** Rejects with an `EffectRefusal` if the forge cannot be asked, or does not take the token at all. */
export async function tryPermissions({ access, permissions, pushPermissions }: Forge): Promise<Shortfall> {
  const missing = new Set<string>();
  let scopes: string | undefined;
  // One after another, as GitHub asks.
  for (const { name, route, isLackingIn } of permissions) {
    const answer = await askForge(access, route);
    if (answer.ok && isLackingIn?.(answer.data)) missing.add(name);
    if (answer.ok) scopes ??= answer.headers["x-oauth-scopes"]?.toString();
    else if (answer.status === 403 && answer.retryAfterMs === undefined) missing.add(name);
    // A private repository is hidden from a token that may not read it. Any other 404 is a part that is switched off.
    else if (answer.status === 404 && route === permissions[0]?.route)
      return { missing: [name], untried: [] };
    else if (![400, 404, 409, 410, 422].includes(answer.status ?? 0)) throw unreadable(access, answer);
  }
  return pushPermissions?.([...missing], scopes?.split(/,\s*/)) ?? { missing: [...missing], untried: [] };
}
