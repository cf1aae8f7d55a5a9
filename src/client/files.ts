import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { StoredFile } from "../api/views.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { writeDurably } from "../node/files.ts";
import { resolveInside } from "../node/workspace.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { Client } from "./client.ts";

export async function fetchFile(client: Client, key: string, { path, sha256 }: StoredFile): Promise<Buffer> {
  const content = Buffer.from((await client.call("file", { key, sha256 })).base64, "base64");
  if (builtinCrypto.sha256(content) === sha256) return content;
  throw new WaybillError(
    "artifact_hash_mismatch",
    `the broker's copy of ${path} is not the one that was pinned`,
  );
}

/** Writes an operation's files under a folder. Somebody else chose their names, so none may lead out of it. */
export async function saveFiles(
  client: Client,
  key: string,
  files: readonly StoredFile[],
  dir: string,
  { replace = false } = {},
): Promise<string[]> {
  mkdirSync(dir, { recursive: true });
  const saved: string[] = [];
  for (const file of files) {
    const target = file.path.split("/").some((part) => part.toLowerCase() === ".git")
      ? undefined
      : resolveInside(dir, file.path);
    if (target === undefined)
      throw new WaybillError("artifact_path_escapes_workspace", `${file.path} cannot be saved under ${dir}`);
    mkdirSync(dirname(target), { recursive: true });
    writeDurably(target, await fetchFile(client, key, file), { mode: 0o644, replace });
    saved.push(target);
  }
  return saved;
}
