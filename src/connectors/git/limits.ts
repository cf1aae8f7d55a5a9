import type { GitLimits } from "./remote-types.ts";

export const DEFAULT_GIT_LIMITS: GitLimits = {
  packBytes: 512 * 2 ** 20,
  expandedBytes: 4 * 2 ** 30,
  commits: 1_000,
  paths: 100_000,
  timeoutMs: 60_000,
};
