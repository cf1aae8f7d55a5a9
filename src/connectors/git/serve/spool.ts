import { createReadStream, createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Scratch } from "../cache/scratch.ts";
import { packTooLarge } from "../inspect/intake.ts";
import type { GitLimits, SpooledPack } from "../remote-types.ts";

/** Git sends one pack for all the refs of a push, and each of them is inspected by itself. */
export async function spoolPack(
  scratch: Scratch,
  pack: AsyncIterable<Uint8Array>,
  limits: GitLimits,
): Promise<SpooledPack> {
  const folder = scratch.create();
  const file = join(folder, "received.pack");
  async function* capped() {
    let bytes = 0;
    for await (const chunk of pack) {
      bytes += chunk.length;
      if (bytes > limits.packBytes) throw packTooLarge(limits);
      yield chunk;
    }
  }
  try {
    await pipeline(capped, createWriteStream(file));
  } catch (error) {
    await scratch.remove(folder);
    throw error;
  }
  return { read: () => createReadStream(file), discard: () => scratch.remove(folder) };
}
