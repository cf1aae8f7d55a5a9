import { createHash } from "node:crypto";
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
} from "node:fs";
import { isAbsolute, join, resolve, sep } from "node:path";
import { isPlainlyOutside } from "../checker/artifacts.ts";
import type { Workspace } from "../checker/context.ts";

/** As many as Linux follows. */
const MAX_LINKS = 40;
const LONGEST_PATH = 4096;
const piece = Buffer.allocUnsafe(2 ** 18);

/** A folder's files as they are at each `find`: nothing is remembered between checks. */
export function openWorkspace(dir: string): Workspace {
  const root = realRoot(dir);
  return {
    find(path) {
      const place = locate(root, path);
      if (!place) return "escapes";
      return place.isFile ? new FoundFile(place.path) : "missing";
    },
  };
}

/** Read only if its digest is asked for, so an unpinned file costs nothing however large. */
class FoundFile {
  readonly #path: string;
  #sha256: string | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  get sha256(): string | undefined {
    this.#sha256 ??= digestOf(this.#path);
    return this.#sha256;
  }
}

/** The real path, which need not exist, or undefined if it escapes the folder. */
export function resolveInside(dir: string, path: string): string | undefined {
  return locate(realRoot(dir), path)?.path;
}

/** A folder that is not there holds no files, and the verdict names them as missing. */
function realRoot(dir: string): string {
  return attempt(() => realpathSync.native(dir)) ?? resolve(dir);
}

/** Walks a name at a time, since `..` after a link leaves the link's target and `realpath` needs the path to exist. */
function locate(root: string, path: string): { path: string; isFile: boolean } | undefined {
  if (isPlainlyOutside(path) || path.length > LONGEST_PATH) return undefined;
  const ahead = path.split(sep).reverse();
  const place = { path: root, isFile: false };
  let links = 0;
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    const next = join(place.path, name);
    const stats = attempt(() => lstatSync(next, { throwIfNoEntry: false }));
    if (stats?.isSymbolicLink()) {
      const target = attempt(() => readlinkSync(next));
      if (target === undefined || ++links > MAX_LINKS) return undefined;
      ahead.push(...target.split(sep).reverse());
      if (isAbsolute(target)) place.path = sep;
    } else place.path = next;
    place.isFile = stats?.isFile() ?? false;
  }
  return join(place.path, sep).startsWith(join(root, sep)) ? place : undefined;
}

/** Undefined unless it can be read. The flags hold if a pipe or a link has taken the file's place since. */
function digestOf(path: string): string | undefined {
  return attempt(() => {
    const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    try {
      return fstatSync(file).isFile() ? digestInPieces(file) : undefined;
    } finally {
      closeSync(file);
    }
  });
}

function digestInPieces(file: number): string {
  const digest = createHash("sha256");
  for (let size = readSync(file, piece); size > 0; size = readSync(file, piece))
    digest.update(piece.subarray(0, size));
  return digest.digest("hex");
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
