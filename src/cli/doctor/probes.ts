// The ways in which the doctor looks around. None changes anything.
import { spawnSync } from "node:child_process";
import { accessSync, constants, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { readStart } from "../../node/files.ts";

export const PATIENCE_MS = 15_000;
const LOOKED_AT_BYTES = 1 << 20;

/** "EACCES", "ENOENT" and the like, or undefined if this user has that access. */
export function barrierTo(path: string, mode: number = constants.F_OK): string | undefined {
  try {
    return void accessSync(path, mode);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code;
  }
}

export const mayRead = (path: string) => !barrierTo(path, constants.R_OK);
export const mayWrite = (path: string) => !barrierTo(path, constants.W_OK);

/** Empty for anything but a file that can be read. */
export function textOf(path: string): string {
  return mayRead(path) && statSync(path).isFile()
    ? readStart(path, "the file", LOOKED_AT_BYTES).toString()
    : "";
}

export function entriesOf(folder: string): string[] {
  const canList = mayRead(folder) && statSync(folder).isDirectory();
  return canList ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

export function foldersAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...foldersAbove(parent)];
}

/** With no terminal, so that nothing can prompt on it. */
export function ask(program: string, args: string[], { input = "", env = {} } = {}) {
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    input,
    env: { ...process.env, LC_ALL: "C", ...env },
    encoding: "utf8",
    timeout: PATIENCE_MS,
    ...{ detached: true },
  });
  const isMissing = (error as NodeJS.ErrnoException | undefined)?.code === "ENOENT";
  return { status, stdout: stdout ?? "", stderr: stderr ?? "", isMissing };
}
