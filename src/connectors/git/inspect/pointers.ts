import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { listed } from "../../../protocol/reasons.ts";
import { ByteReader } from "../byte-reader.ts";
import { POINTER_BYTES, parsePointer } from "../lfs/pointer.ts";
import type { NewPointer } from "../lfs/types.ts";
import { refuse } from "../refusal.ts";
import type { Repository } from "../repository.ts";
import { newContentIn, readObjects } from "./blobs.ts";
import type { CommitChange } from "./changes.ts";
import { packEntries } from "./pack-entries.ts";
import type { RebuiltPack } from "./rebuilt-pack.ts";

const QUICK_TO_READ_BYTES = 2 ** 17;

export const NOT_SIGNED = "this work was not signed with Git LFS uploads";

export const pointersRefused = (pointers: readonly NewPointer[]) =>
  refuse(
    "lfs_unsupported",
    `it adds ${listed(pointers.map(({ path }) => path))} through Git LFS, and ${NOT_SIGNED}`,
  );

/** The Git LFS pointers that a push brings in. One that the upstream already has, and that only moves, is not new. */
export async function newPointers(
  repository: Repository,
  changes: readonly CommitChange[],
  pack: RebuiltPack,
): Promise<(CommitChange & NewPointer)[]> {
  if (pack.bytes <= QUICK_TO_READ_BYTES && !(await mayHoldPointer(pack.file))) return [];
  const added = await newContentIn(changes);
  const sizes = await repository.describe(added.map(({ newId }) => newId));
  const small = added.filter((_, index) => (sizes[index]?.size ?? 0) < POINTER_BYTES);
  const packIndex = await readFile(pack.index);
  const ids = small.map(({ newId }) => newId);
  const pointers: (CommitChange & NewPointer)[] = [];
  for await (const { index, bytes } of readObjects(repository, ids, POINTER_BYTES)) {
    const [change, object] = [small[index], parsePointer(bytes)];
    // A merge can pick a pointer from the base, and then the pack leaves it out.
    if (change && object?.size && packIndex.includes(change.newId, 0, "hex"))
      pointers.push({ ...change, ...object });
  }
  return pointers;
}

/** Spares the usual small push two processes. */
async function mayHoldPointer(packFile: string): Promise<boolean> {
  for await (const { isDelta, size, start } of packEntries(new ByteReader([readFileSync(packFile)]))) {
    if (size < POINTER_BYTES && (isDelta || parsePointer(start))) return true;
  }
  return false;
}
