import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import { formatJson } from "../protocol/canonical.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { decodeText, parseJson } from "../protocol/json.ts";

/** "no such file or directory", without the code and system call that Node wraps around it. */
export function causeOf(error: unknown): string {
  const errno = (error as NodeJS.ErrnoException | undefined)?.errno;
  return (errno !== undefined && getSystemErrorMap().get(errno)?.[1]) || messageOf(error);
}

function readAs<T>(
  path: string,
  what: string,
  convert: (bytes: Buffer) => T,
  read: (path: string) => Buffer = readFileSync,
): T {
  try {
    return convert(read(path));
  } catch (cause) {
    throw new WaybillError("file_unreadable", `cannot read ${what} ${path}: ${causeOf(cause)}`, { cause });
  }
}

/** `what` names the file's role in an error, such as "the registry". */
export const readBytes = (path: string, what: string) => readAs(path, what, (bytes) => bytes);
export const readText = (path: string, what: string) => readAs(path, what, decodeText);
export const readJson = (path: string, what: string) => readAs(path, what, parseJson);

/** At most `length` bytes, so that a file of any size can be refused quickly. */
export function readStart(path: string, what: string, length: number): Buffer {
  const read = () => {
    const bytes = Buffer.allocUnsafe(length);
    const file = openSync(path, "r");
    try {
      let filled = 0;
      for (let count = 1; count > 0; filled += count)
        count = readSync(file, bytes, filled, length - filled, null);
      return bytes.subarray(0, filled);
    } finally {
      closeSync(file);
    }
  };
  return readAs(path, what, (bytes) => bytes, read);
}

export interface WriteOptions {
  /** Private by default. */
  mode?: number;
  replace?: boolean;
}

/** After a crash the file is either whole or as it was. Unless `replace` is set, an existing file is an error. */
export function writeDurably(path: string, content: string | Uint8Array, options: WriteOptions = {}): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    rmSync(draft, { force: true });
    writeFileSync(draft, content, { mode: options.mode ?? 0o600, flag: "wx", flush: true });
    (options.replace ? renameSync : linkSync)(draft, path);
    syncFolder(dirname(path));
  } catch (cause) {
    throw new WaybillError("file_unwritable", `cannot write ${path}: ${causeOf(cause)}`, { cause });
  } finally {
    // Even with force, removal throws where the folder is unusable, and would hide the cause.
    if (existsSync(draft)) rmSync(draft, { force: true });
  }
}

export function writeJson(path: string, value: unknown, options?: WriteOptions): void {
  writeDurably(path, `${formatJson(value)}\n`, options);
}

function syncFolder(path: string): void {
  const folder = openSync(path, "r");
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
