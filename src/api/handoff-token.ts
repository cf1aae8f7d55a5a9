// A handoff token is the bearer token of a worker's walled agent. It stands in for the agent's own, for one handoff.
// Nothing is stored for it: it ends when the claim goes to another holder, or when the agent's token is replaced.

type Sha256 = (text: string) => string;

export interface TokenClaim {
  key: string;
  claimToken: string;
}

/** A claim token lies in every clone's config, and must not be enough to make a handoff token. */
export function handoffTokenFor(
  { key, claimToken }: TokenClaim,
  agentTokenSha256: string,
  sha256: Sha256,
): string {
  const seal = sha256(JSON.stringify(["handoff token", agentTokenSha256, claimToken, key]));
  return `wbc_${seal}.${claimToken}.${encodeURIComponent(key)}`;
}

export const isHandoffToken = (token: string) => token.startsWith("wbc_");

/** What a token says that it is the handoff token of. Only `handoffTokenFor` tells whether that is true. */
export function claimIn(token: string): TokenClaim | undefined {
  const [, claimToken, key] = /^wbc_\w+\.([\w-]+)\.(.+)$/.exec(token) ?? [];
  try {
    return claimToken && key ? { claimToken, key: decodeURIComponent(key) } : undefined;
  } catch {
    return undefined;
  }
}
