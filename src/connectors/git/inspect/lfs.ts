import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { ByteReader } from "../byte-reader.ts";
import { refuse } from "../refusal.ts";
import type { Repository } from "../repository.ts";
import { newContentIn, readObjects } from "./blobs.ts";
import type { CommitChange } from "./changes.ts";
import { packEntries } from "./pack-entries.ts";
import type { RebuiltPack } from "./rebuilt-pack.ts";

/** The specification keeps a pointer under this size. */
const POINTER_BYTES = 1024;
const POINTER = /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(.*\r?\n)*?oid sha256:/;
const QUICK_TO_READ_BYTES = 2 ** 17;

const isPointer = (content: Buffer) => POINTER.test(content.toString("latin1"));

/** A pointer would land without its content. Moving one that the upstream already has is fine. */
export async function assertNoNewPointers(
  repository: Repository,
  changes: readonly CommitChange[],
  pack: RebuiltPack,
): Promise<void> {
  if (pack.bytes <= QUICK_TO_READ_BYTES && !(await mayHoldPointer(pack.file))) return;
  const added = await newContentIn(changes);
  const sizes = await repository.describe(added.map(({ newId }) => newId));
  const small = added.filter((_, index) => (sizes[index]?.size ?? 0) < POINTER_BYTES);
  const packIndex = await readFile(pack.index);
  for await (const { index, bytes } of readObjects(
    repository,
    small.map(({ newId }) => newId),
    POINTER_BYTES,
  )) {
    const change = small[index];
    // A merge can pick a pointer from the base, and then the pack leaves it out.
    if (change && isPointer(bytes) && packIndex.includes(change.newId, 0, "hex")) {
      throw refuse(
        "lfs_unsupported",
        `${change.path} is a Git LFS pointer, and the broker cannot carry its content`,
      );
    }
  }
}

/** Spares the usual small push two processes. */
async function mayHoldPointer(packFile: string): Promise<boolean> {
  for await (const { isDelta, size, start } of packEntries(new ByteReader([readFileSync(packFile)]))) {
    if (size < POINTER_BYTES && (isDelta || isPointer(start))) return true;
  }
  return false;
}
