// Comparing two versions of a branch, through amends, merges and rebases.
import type { FileText } from "../../../api/review.ts";
import { ByteReader } from "../byte-reader.ts";
import { outputOf } from "../git-process.ts";
import { nextHeading, piecesOf } from "../lfs/framing.ts";
import { EMPTY_TREE } from "../refs.ts";
import type { GitLimits } from "../remote-types.ts";
import type { Repository } from "../repository.ts";
import { takeIn } from "./intake.ts";
import { mergeAutomatically } from "./merge.ts";
import type { PushEnds } from "./touched-paths.ts";

const LONGEST_TEXT = 2 ** 21;

/** The latest commit of the base that `commit` holds. */
export async function forkOf(repository: Repository, { commit, base }: PushEnds): Promise<string | null> {
  if (base === null) return null;
  const { stdout } = await outputOf(repository.start(["merge-base", base, commit], { answers: [1] }));
  return stdout.trim() || null;
}

/**
 * An earlier version, with all of the base that the new one holds. What differs from this is the agent's own doing.
 * In `conflicts` it is not, wholly: git could not merge those files, so the agent chose between the two.
 */
export async function broughtUpTo(
  repository: Repository,
  earlier: string | null,
  fork: string | null,
): Promise<{ from: string; conflicts?: string[] }> {
  if (earlier === null || fork === null) return { from: earlier ?? fork ?? EMPTY_TREE };
  if (await repository.isAncestor(fork, earlier)) return { from: earlier };
  const { tree, conflicts } = await mergeAutomatically(repository, earlier, fork);
  return { from: tree, conflicts: [...conflicts.keys()].sort() };
}

/** Adds the objects of a push that was staged earlier. False if what it built on has left the upstream. */
export async function takeInEarlier(
  repository: Repository,
  payload: AsyncIterable<Uint8Array>,
  limits: GitLimits,
): Promise<boolean> {
  const reader = new ByteReader(payload);
  for (let file = await nextHeading(reader); file; file = await nextHeading(reader))
    for await (const _skipped of piecesOf(reader, file.size, 2 ** 18));
  return (await takeIn(repository, reader.rest(), limits)).missing === undefined;
}

export async function textAt(repository: Repository, commit: string, path: string): Promise<FileText> {
  const entry = await repository.run(["--literal-pathspecs", "ls-tree", "--long", commit, "--", path]);
  const [, id, size] = /^\d{6} blob (\w{40}) +(\d+)\t/.exec(entry) ?? [];
  if (id === undefined) return { lack: "the commit has no such file" };
  if (Number(size) > LONGEST_TEXT) return { lack: "the file is over 2 MiB" };
  const text = await repository.run(["cat-file", "blob", id]);
  return text.includes("\0") ? { lack: "the file is binary" } : { text };
}
