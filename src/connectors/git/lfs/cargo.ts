// The large files of one push, in a folder beside its quarantine.
import { createReadStream, createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../protocol/errors.ts";
import { EffectRefusal } from "../../connector.ts";
import { ByteReader, type Bytes } from "../byte-reader.ts";
import { sizeOf } from "../inspect/intake.ts";
import { refuse } from "../refusal.ts";
import { headingOf, nextHeading, piecesOf } from "./framing.ts";
import { type LfsObject, nameOf, verified } from "./pointer.ts";
import type { RemoteLfs } from "./types.ts";

const PIECE_BYTES = 2 ** 18;

export const lfsTooLarge = ({ packBytes }: RemoteLfs["limits"]) =>
  refuse(
    "pack_too_large",
    `with its LFS files, the push is over the limit of ${sizeOf(packBytes)} (limits.pack_bytes)`,
  );

function unreadable(error: unknown): EffectRefusal {
  if (error instanceof EffectRefusal) return error;
  const isOwnFault = /^(open|write|mkdir|mkdtemp)$/.test((error as NodeJS.ErrnoException).syscall ?? "");
  return isOwnFault
    ? refuse("git_failed", `the broker cannot keep the push's LFS files: ${messageOf(error)}`)
    : refuse("pack_invalid", `the pack cannot be read: ${messageOf(error)}`);
}

export class Cargo {
  readonly #lfs: RemoteLfs;
  readonly #names = new Set<string>();
  #bytes = 0;
  #folder: string | undefined;

  constructor(lfs: RemoteLfs) {
    this.#lfs = lfs;
  }

  has(object: LfsObject): boolean {
    return this.#names.has(nameOf(object));
  }

  read(object: LfsObject): AsyncIterable<Uint8Array> {
    return createReadStream(this.#fileOf(object), { highWaterMark: PIECE_BYTES });
  }

  async add(object: LfsObject, content: Bytes): Promise<void> {
    const { limits } = this.#lfs;
    this.#bytes += object.size;
    if (this.#bytes > limits.packBytes || this.#names.size >= limits.paths) throw lfsTooLarge(limits);
    try {
      await pipeline(verified(content, object), createWriteStream(this.#fileOf(object)));
    } catch (error) {
      throw unreadable(error);
    }
    this.#names.add(nameOf(object));
  }

  /** Takes the files off the front of a payload, and gives the rest. */
  async unload(payload: AsyncIterable<Uint8Array>): Promise<AsyncIterable<Uint8Array>> {
    const reader = new ByteReader(payload);
    const next = () => nextHeading(reader).catch((error) => Promise.reject(unreadable(error)));
    for (let object = await next(); object; object = await next()) {
      if (object.size === 0 || this.has(object)) throw unreadable("an LFS file is empty, or comes twice");
      await this.add(object, piecesOf(reader, object.size, PIECE_BYTES));
    }
    return reader.rest();
  }

  /** The reverse. */
  async *load(objects: readonly LfsObject[], rest: () => Bytes): AsyncGenerator<Uint8Array> {
    for (const object of objects) {
      yield headingOf(object);
      yield* this.read(object);
    }
    yield* rest();
  }

  async discard(): Promise<void> {
    if (this.#folder !== undefined) await this.#lfs.scratch.remove(this.#folder);
  }

  #fileOf(object: LfsObject): string {
    this.#folder ??= this.#lfs.scratch.create();
    return join(this.#folder, nameOf(object));
  }
}
