// What git keeps in place of a large file, and the content that it stands for.
import { createHash, hash } from "node:crypto";
import type { Bytes } from "../byte-reader.ts";

export interface LfsObject {
  /** The SHA-256 of its content. */
  oid: string;
  size: number;
}

/** Git LFS takes nothing of this size or more for a pointer. */
export const POINTER_BYTES = 1024;

/** As lenient as git-lfs itself, which allows blank lines, older versions and lines for extensions. */
const POINTER =
  /^version (?:https:\/\/(?:git-lfs|hawser)\.github\.com\/spec\/v1|http:\/\/git-media\.io\/v\/2)\noid sha256:([0-9a-f]{64})\nsize \+?(\d+)$/;

export function parsePointer(content: Buffer): LfsObject | undefined {
  if (content.length >= POINTER_BYTES) return undefined;
  const lines = content.toString().trim().split(/\r?\n/);
  const [, oid, size] = POINTER.exec(lines.filter((line) => !/^$|^ext-\d-\w/.test(line)).join("\n")) ?? [];
  return oid === undefined ? undefined : { oid, size: Math.min(Number(size), Number.MAX_SAFE_INTEGER) };
}

/** The id in git of the pointer that git-lfs writes for this object. */
export function pointerIdOf({ oid, size }: LfsObject): string {
  const text = `version https://git-lfs.github.com/spec/v1\noid sha256:${oid}\nsize ${size}\n`;
  return hash("sha1", `blob ${text.length}\0${text}`);
}

/** A pointer can give a true digest with a false size, so both name an object. */
export const nameOf = ({ oid, size }: LfsObject) => `${oid}-${size}`;

export const sizeOfAll = (objects: readonly LfsObject[]) => objects.reduce((sum, { size }) => sum + size, 0);

export class WrongContent extends Error {
  constructor({ oid, size }: LfsObject) {
    super(`the content is not the ${size} bytes whose SHA-256 is ${oid}`);
  }
}

/** Holds back the last chunk until the digest is right, so that nobody is given all of the wrong content. */
export async function* verified(source: Bytes, object: LfsObject): AsyncGenerator<Uint8Array> {
  const digest = createHash("sha256");
  let left = object.size;
  let last: Uint8Array | undefined;
  for await (const chunk of source) {
    left -= chunk.length;
    if (left < 0) throw new WrongContent(object);
    digest.update(chunk);
    if (left > 0) yield chunk;
    else last ??= chunk;
  }
  if (left > 0 || digest.digest("hex") !== object.oid) throw new WrongContent(object);
  if (last) yield last;
}
