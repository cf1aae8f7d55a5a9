import { createHash } from "node:crypto";
import { recordsOf } from "./git-process.ts";
import type { Repository } from "./repository.ts";

/** The SHA-256 of each regular file among `paths`. A link or a submodule is not the file that it points to. */
export async function digestFiles(repository: Repository, commit: string, paths: readonly string[]) {
  const wanted = new Set(paths);
  const blobs = new Map<string, string>();
  for await (const records of recordsOf(repository.start(["ls-tree", "-r", "-z", commit]), "\0")) {
    for (const record of records) {
      const [, id, path] = /^100\d+ blob (\w+)\t(.*)$/s.exec(record) ?? [];
      if (id && path && wanted.has(path)) blobs.set(path, id);
    }
  }
  const digests = new Map<string, string>();
  for (const [path, id] of blobs) {
    const hash = createHash("sha256");
    for await (const chunk of repository.start(["cat-file", "blob", id]).stdout) hash.update(chunk);
    digests.set(path, hash.digest("hex"));
  }
  return digests;
}
