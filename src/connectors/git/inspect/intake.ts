import { messageOf } from "../../../protocol/errors.ts";
import { EffectRefusal } from "../../connector.ts";
import { ByteReader } from "../byte-reader.ts";
import { feed, GitError, type GitProcess, outputOf } from "../git-process.ts";
import { refuse } from "../refusal.ts";
import type { GitLimits } from "../remote-types.ts";
import type { Repository } from "../repository.ts";
import { packEntries } from "./pack-entries.ts";

/** About what git keeps in memory for an object, however small. */
const BYTES_PER_OBJECT = 100;
const MISSING = /did not receive expected object (\w+)|pack has \d+ unresolved delta|gitmodulesMissing/;
const OWN_FAULT =
  /No space left|quota exceeded|Out of memory|not a git repository|[Uu]nable to create|write error/;
const HELD_BYTES = 2 ** 20;

const unreadable = (error: unknown) => refuse("pack_invalid", `the pack cannot be read: ${messageOf(error)}`);

export const packTooLarge = ({ packBytes }: GitLimits) =>
  refuse("pack_too_large", `the push is over the limit of ${sizeOf(packBytes)}`);

/** A small pack is held in memory, and then its chunks can be read again. */
export async function readAhead(pack: AsyncIterable<Uint8Array>) {
  const source = pack[Symbol.asyncIterator]();
  const head: Uint8Array[] = [];
  let bytes = 0;
  while (bytes < HELD_BYTES) {
    const { done, value } = await source.next().catch((error) => Promise.reject(unreadable(error)));
    if (done) break;
    head.push(value);
    bytes += value.length;
  }
  const isHeld = bytes < HELD_BYTES;
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield Buffer.concat(head);
    if (!isHeld) yield* { [Symbol.asyncIterator]: () => source };
  }
  return { isHeld, chunks };
}

/** Stores a pack, fsck'd. If it builds on something that the repository lacks, names that and stores nothing. */
export async function takeIn(
  repository: Repository,
  pack: AsyncIterable<Uint8Array>,
  limits: GitLimits,
): Promise<{ missing?: string }> {
  const git = repository.start(["index-pack", "--stdin", "--strict", "--fix-thin"]);
  const chunks = forwarded(pack, git, limits);
  try {
    const reader = new ByteReader(chunks);
    if (await reader.isAtEnd()) return {};
    await assertExpandsWithin(reader, limits.expandedBytes);
    await outputOf(git);
    return {};
  } catch (error) {
    if (error instanceof EffectRefusal) throw error;
    if (!(error instanceof GitError)) throw unreadable(error);
    const missing = MISSING.exec(error.stderr);
    if (missing) return { missing: missing[1] ? `object ${missing[1]}` : "an object" };
    if (error.exitCode === null || OWN_FAULT.test(error.stderr)) throw error;
    throw refuse("pack_invalid", `git refuses the pack: ${error.stderr}`);
  } finally {
    git.stdout.destroy();
    await chunks.return();
  }
}

async function* forwarded(pack: AsyncIterable<Uint8Array>, git: GitProcess, limits: GitLimits) {
  let bytes = 0;
  for await (const chunk of pack) {
    bytes += chunk.length;
    if (bytes > limits.packBytes) throw packTooLarge(limits);
    await feed(git, chunk);
    yield chunk;
  }
}

async function assertExpandsWithin(pack: ByteReader, limit: number): Promise<void> {
  let expanded = 0;
  const count = (bytes: number) => {
    expanded += bytes;
    if (expanded > limit)
      throw refuse("pack_too_large", `unpacked, the push is over the limit of ${sizeOf(limit)}`);
  };
  for await (const { isDelta, size } of packEntries(pack, count))
    count(BYTES_PER_OBJECT + (isDelta ? size : 0));
}

export const sizeOf = (bytes: number) =>
  bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20} MiB` : `${bytes} bytes`;
