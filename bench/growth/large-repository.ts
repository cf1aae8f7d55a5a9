// Whether a push still meets its floor as the repository grows.
import { comparePushes } from "../floors/push.ts";
import type { Bench } from "../support/bench.ts";
import { SMALL } from "../support/repositories.ts";

export async function largeRepositories(bench: Bench): Promise<void> {
  await comparePushes(bench, { files: bench.upTo(50_000), commits: bench.upTo(20_000) }, 9);
  await comparePushes(bench, { ...SMALL, branches: bench.upTo(5000) }, 9);
}
