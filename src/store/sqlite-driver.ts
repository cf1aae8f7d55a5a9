import { createRequire } from "node:module";
import type { DatabaseSyncInstance, DatabaseSyncOptions } from "@photostructure/sqlite";
import { messageOf } from "../protocol/errors.ts";

function loadDriver(): typeof import("@photostructure/sqlite") {
  try {
    return createRequire(import.meta.url)("@photostructure/sqlite");
  } catch (cause) {
    throw new Error(
      `SQLite does not load on this system (${messageOf(cause).trim().split("\n")[0]}). It comes ready-built for x64 and arm64 on macOS, Alpine Linux, and Linux with glibc 2.29 or later; on one of those, install Waybill again`,
      { cause },
    );
  }
}

export const openDriver = (path: string, options: DatabaseSyncOptions = {}): DatabaseSyncInstance =>
  new (loadDriver().DatabaseSync)(path, options);

/** SQLite's result codes, each with the words that it reports it in. */
const FAILURES = [
  { failure: "busy", code: 5, words: "database is locked" },
  { failure: "corrupt", code: 11, words: "database disk image is malformed" },
  { failure: "corrupt", code: 11, words: "malformed database schema" },
  { failure: "corrupt", code: 26, words: "file is not a database" },
  { failure: "unwritable", code: 3, words: "access permission denied" },
  { failure: "unwritable", code: 8, words: "attempt to write a readonly database" },
  { failure: "unwritable", code: 10, words: "disk I/O error" },
  { failure: "unwritable", code: 13, words: "database or disk is full" },
  { failure: "unwritable", code: 14, words: "unable to open database" },
] as const;

/** Why SQLite failed. An error that comes while rows are read has no code, so it is known by its words. */
export function failureOf(error: unknown): (typeof FAILURES)[number]["failure"] | undefined {
  const { code, errcode } = (error ?? {}) as { code?: string; errcode?: number };
  if (code !== "ERR_SQLITE_ERROR") return undefined;
  return FAILURES.find((known) =>
    errcode === undefined ? messageOf(error).startsWith(known.words) : known.code === errcode % 256,
  )?.failure;
}
