// A claim's pass is the bearer token of a worker's walled agent. It stands in for the agent's own, for one handoff.
// Nothing is stored for it: it ends when the claim goes to another holder, or when the agent's token is replaced.

type Sha256 = (text: string) => string;

export interface PassClaim {
  key: string;
  claimToken: string;
}

/** A claim token lies in every clone's config, and must not be enough to make a pass. */
export function passFor({ key, claimToken }: PassClaim, agentTokenSha256: string, sha256: Sha256): string {
  const seal = sha256(JSON.stringify(["claim pass", agentTokenSha256, claimToken, key]));
  return `wbc_${seal}.${claimToken}.${encodeURIComponent(key)}`;
}

export const isPass = (token: string) => token.startsWith("wbc_");

/** What a token says that it is the pass of. Only `passFor` tells whether that is true. */
export function claimIn(token: string): PassClaim | undefined {
  const [, claimToken, key] = /^wbc_\w+\.([\w-]+)\.(.+)$/.exec(token) ?? [];
  try {
    return claimToken && key ? { claimToken, key: decodeURIComponent(key) } : undefined;
  } catch {
    return undefined;
  }
}
