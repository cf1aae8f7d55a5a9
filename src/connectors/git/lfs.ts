import { readFileSync } from "node:fs";
import { ByteReader } from "./byte-reader.ts";
import type { Change } from "./changes.ts";
import { packEntries } from "./pack-entries.ts";
import type { RebuiltPack } from "./rebuilt-pack.ts";
import { refuse } from "./refusal.ts";
import { type Repository, toLines } from "./repository.ts";

/** The specification keeps a pointer under this size. */
const POINTER_BYTES = 1024;
const POINTER = /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(.*\r?\n)*?oid sha256:/;
const QUICK_TO_READ_BYTES = 2 ** 17;

const isPointer = (content: Buffer) => POINTER.test(content.toString("latin1"));

/** A pointer would land without its content. Moving one that the upstream already has is fine. */
export async function assertNoNewPointers(
  repository: Repository,
  changes: readonly Change[],
  pack: RebuiltPack,
): Promise<void> {
  if (pack.bytes <= QUICK_TO_READ_BYTES && !(await mayHoldPointer(pack.file))) return;
  // Changes come oldest first, so a pointer that the push adds and then moves is still new.
  const known = new Set<string>();
  const added = new Map<string, string>();
  for (const { oldId, newId, newMode, path } of changes) {
    if (!added.has(oldId)) known.add(oldId);
    if (newMode.startsWith("100") && !known.has(newId)) added.set(newId, path);
  }
  const small = (await repository.describe([...added.keys()])).filter(({ size }) => size < POINTER_BYTES);
  if (small.length === 0) return;
  const git = repository.start(["cat-file", "--batch=", "--buffer"]);
  git.stdin.end(toLines(small.map(({ id }) => id)));
  try {
    const contents = new ByteReader(git.stdout);
    for (const { id, size } of small) {
      // Each comes between two line feeds.
      if (isPointer((await contents.take(size + 2)).subarray(1)) && isInPack(pack, id)) {
        throw refuse(
          "lfs_unsupported",
          `${added.get(id)} is a Git LFS pointer, and the broker cannot carry its content`,
        );
      }
    }
  } finally {
    git.stdout.destroy();
  }
}

/** Spares the usual small push two processes. */
async function mayHoldPointer(packFile: string): Promise<boolean> {
  for await (const { isDelta, size, start } of packEntries(new ByteReader([readFileSync(packFile)]))) {
    if (size < POINTER_BYTES && (isDelta || isPointer(start))) return true;
  }
  return false;
}

/** A merge can pick a pointer from the base, and then the pack leaves it out. */
const isInPack = ({ index }: RebuiltPack, id: string) => readFileSync(index).includes(id, 0, "hex");
