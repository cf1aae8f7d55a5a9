import {
  closeSync,
  constants,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
} from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";

/** Where the start's probes are kept for `waybill doctor` inside. WAYBILL_WALL names it. */
export const FINDINGS_FILE = "/tmp/.waybill/findings.json";

export const isWithin = (path: string, folder: string) =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);

export const isWithinAny = (path: string, folders: readonly string[]) =>
  folders.some((folder) => isWithin(path, folder));

/** With links followed, as far as the path exists. */
export function realOf(path: string): string {
  const full = resolve(path);
  return existsSync(full) ? realpathSync.native(full) : join(realOf(dirname(full)), basename(full));
}

/** As git reads a path in a file: a link is followed before the `..` after it. */
export function realFrom(folder: string, path: string): string {
  const full = isAbsolute(path) ? path : `${folder}/${path}`;
  return existsSync(full) ? realpathSync.native(full) : realOf(full);
}

export const isFolder = (path: string) => existsSync(path) && statSync(path).isDirectory();

/** Never waits, even if the agent has put a named pipe in the file's place. */
export function readAtOnce(path: string, flags = 0): Buffer {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | flags);
  try {
    return readFileSync(fd);
  } finally {
    closeSync(fd);
  }
}

export const textIfAny = (path: string) =>
  existsSync(path) && statSync(path).isFile() ? readAtOnce(path).toString() : undefined;

/** The paths that exist under a folder for a pattern, in which `*` stands for one whole name. */
export function expand(folder: string, pattern: string): string[] {
  const step = (paths: string[], part: string) =>
    paths
      .filter(isFolder)
      .flatMap((path) => (part === "*" ? readdirSync(path) : [part]).map((name) => join(path, name)));
  return pattern.split("/").reduce(step, [folder]).filter(existsSync);
}

export { shellWord } from "../api/commands.ts";
