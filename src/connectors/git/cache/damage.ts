// Git copies packed objects to a client without checking them, so it can serve a damaged pack and report success.
// The mirror's files are therefore held against their own checksums.
import { createHash } from "node:crypto";
import { createReadStream, readdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createInflate } from "node:zlib";

const CHECKSUM_BYTES = 20;
const PACK_FILE = /^(pack-\w+\.(pack|idx|rev)|multi-pack-index(-\w+\.(bitmap|rev))?)$/;
const REF_LINE = /^[0-9a-f]{40} refs\/[^\0 ]+$/;

type Test = (path: string, size: number) => Promise<boolean>;

/** A pack and its indexes each end in the SHA-1 of what comes before (gitformat-pack). */
const endsInChecksum: Test = async (path, size) => {
  if (size <= CHECKSUM_BYTES) return false;
  const hash = createHash("sha1");
  const ending: Buffer[] = [];
  let left = size - CHECKSUM_BYTES;
  for await (const chunk of createReadStream(path, { highWaterMark: Math.min(size, 2 ** 20) })) {
    hash.update(chunk.subarray(0, left));
    if (left < chunk.length) ending.push(chunk.subarray(left));
    left = Math.max(0, left - chunk.length);
  }
  return hash.digest().equals(Buffer.concat(ending));
};

/** A loose object's folder and name spell the SHA-1 of its inflated content. */
const fitsItsName: Test = async (path) => {
  const hash = createHash("sha1");
  await pipeline(createReadStream(path), createInflate(), async (chunks) => {
    for await (const chunk of chunks) hash.update(chunk);
  });
  return path.replaceAll("/", "").endsWith(hash.digest("hex"));
};

const isText: Test = async (path, size) => size > 0 && !(await readFile(path)).includes(0);

const listsRefs: Test = async (path) => {
  const lines = (await readFile(path, "utf8")).split("\n");
  return lines.pop() === "" && lines.every((line) => REF_LINE.test(line));
};

const errorCodeOf = (error: unknown) => (error as NodeJS.ErrnoException).code ?? "";

/** Finds a damaged file in a bare repository. */
export class DamageFinder {
  readonly #root: string;
  /** By file. `stamp` changes whenever the file is written. */
  readonly #verdicts = new Map<string, { stamp: string; isSound: Promise<boolean> }>();

  constructor(root: string) {
    this.#root = root;
  }

  /** Reads only the files that are new or were written since the last call. */
  inChangedFiles(): Promise<string | undefined> {
    return this.#find((name, test, path) => {
      const { ino, size, ctimeMs } = statSync(path);
      const stamp = `${ino} ${size} ${ctimeMs}`;
      const known = this.#verdicts.get(name);
      if (known?.stamp === stamp) return known.isSound;
      const isSound = test(path, size);
      this.#verdicts.set(name, { stamp, isSound });
      isSound.catch(() => this.#verdicts.delete(name));
      return isSound;
    });
  }

  /** Reads them all, since a failing disk changes a file without a write. */
  inAllFiles(): Promise<string | undefined> {
    return this.#find((_name, test, path) => test(path, statSync(path).size));
  }

  async #find(passes: (name: string, test: Test, path: string) => Promise<boolean>) {
    const files = this.#files();
    for (const name of this.#verdicts.keys()) if (!files.has(name)) this.#verdicts.delete(name);
    for (const [name, test] of files) {
      try {
        if (!(await passes(name, test, join(this.#root, name)))) return name;
      } catch (error) {
        if (/^(EIO|Z_DATA_ERROR|Z_BUF_ERROR|Z_NEED_DICT)$/.test(errorCodeOf(error))) return name;
        // A repack removes files.
        if (errorCodeOf(error) !== "ENOENT") throw error;
      }
    }
    return undefined;
  }

  #files(): Map<string, Test> {
    const within = (folder: string, pattern: RegExp) =>
      readdirSync(join(this.#root, folder))
        .filter((name) => pattern.test(name))
        .map((name) => `${folder}/${name}`);
    const loose = within("objects", /^[0-9a-f]{2}$/).flatMap((folder) => within(folder, /^[0-9a-f]{38}$/));
    return new Map([
      ["packed-refs", listsRefs],
      ["HEAD", isText],
      ["config", isText],
      ...within("objects/pack", PACK_FILE).map((name) => [name, endsInChecksum] as const),
      ...loose.map((name) => [name, fitsItsName] as const),
    ]);
  }
}
