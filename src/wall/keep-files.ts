// Run inside the wall, with the agent's own rights: carries a first login and first answers from one run to the next.

import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { textIfAny } from "./paths.ts";

const LOOK_MS = 500;

export interface KeptFile {
  path: string;
  copy: string;
  /** A login also follows its copy, which another run may have refreshed. */
  isLogin: boolean;
}

function write(path: string, text: string | undefined): void {
  if (text === undefined) {
    rmSync(path, { force: true });
    return;
  }
  const next = `${path}.${randomUUID()}`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(next, text, { mode: 0o600 });
  renameSync(next, path);
}

/** Copies are used, since a program that replaces its file would break a link. Gives the function for the last look. */
export function keepFiles(files: readonly KeptFile[]): () => void {
  const known = new Map(files.map(({ path }) => [path, textIfAny(path)]));
  function look(): void {
    for (const { path, copy, isLogin } of files) {
      try {
        const own = textIfAny(path);
        const isChanged = own !== known.get(path);
        const text = isChanged || !isLogin ? own : textIfAny(copy);
        if (text !== known.get(path)) write(isChanged ? copy : path, text);
        known.set(path, text);
      } catch {
        // The next look tries again.
      }
    }
  }
  look();
  if (files.length > 0) setInterval(look, LOOK_MS);
  return look;
}
