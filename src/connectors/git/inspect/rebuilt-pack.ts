import { statSync } from "node:fs";
import { join } from "node:path";
import { outputOf } from "../git-process.ts";
import { type Repository, toLines } from "../repository.ts";

export interface RebuiltPack {
  file: string;
  index: string;
  bytes: number;
}

/**
 * Packs what `revisions` select, and nothing else that came with the push. It reads every one of those objects,
 * so it is also the check that none is missing. The pack is not thin, and so can join the mirror as it is.
 */
export async function rebuildPack(
  repository: Repository,
  revisions: readonly string[],
  signal: AbortSignal,
): Promise<RebuiltPack> {
  const prefix = join(repository.path, "pack");
  const git = repository.start(["pack-objects", "--revs", "--quiet", prefix], { signal });
  const stem = `${prefix}-${(await outputOf(git, toLines(revisions))).stdout.trim()}`;
  return { file: `${stem}.pack`, index: `${stem}.idx`, bytes: statSync(`${stem}.pack`).size };
}
