import { giveWay } from "../../../node/give-way.ts";
import { ByteReader } from "../byte-reader.ts";
import type { GitCommand } from "../git-process.ts";
import { type Repository, toLines } from "../repository.ts";
import type { CommitChange } from "./changes.ts";

export const READ_OBJECTS: GitCommand = [["cat-file", "--batch=%(objectsize)", "--buffer"], {}];

/** The change that first brings in each file's content. Changes come oldest first, so what is added and then moved is new. */
export async function newContentIn(changes: readonly CommitChange[]): Promise<CommitChange[]> {
  const seen = new Set<string>();
  const added: CommitChange[] = [];
  let unread = 0;
  for (const change of changes) {
    await giveWay();
    // All that a commit replaces is read before any that it adds, since a move may list its new name first.
    for (; changes[unread]?.commit === change.commit; unread++) {
      await giveWay();
      seen.add(changes[unread]?.oldId ?? "");
    }
    if (!change.newMode.startsWith("100") || seen.has(change.newId)) continue;
    seen.add(change.newId);
    added.push(change);
  }
  return added;
}

export interface Piece {
  /** The object's place among those that were asked for. */
  index: number;
  bytes: Buffer;
  isLast: boolean;
}

/** The content of objects, in pieces of at most `pieceBytes`. One that is empty has none, and one that is missing throws. */
export async function* readObjects(
  repository: Repository,
  ids: readonly string[],
  pieceBytes: number,
): AsyncGenerator<Piece> {
  if (ids.length === 0) return;
  const git = repository.start(...READ_OBJECTS);
  git.stdin.end(toLines(ids));
  try {
    const output = new ByteReader(git.stdout);
    for (const [index, id] of ids.entries()) {
      await giveWay();
      let heading = "";
      while (!heading.endsWith("\n")) heading += await output.take(1);
      if (!/^\d+\n$/.test(heading)) throw new Error(`git cannot read ${id}`);
      for (let offset = 0, size = Number(heading); offset < size; offset += pieceBytes) {
        yield {
          index,
          bytes: await output.take(Math.min(pieceBytes, size - offset)),
          isLast: offset + pieceBytes >= size,
        };
      }
      await output.take(1);
    }
  } finally {
    git.stdout.destroy();
  }
}
