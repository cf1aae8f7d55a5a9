import { createHash } from "node:crypto";
import { recordsOf } from "../git-process.ts";
import type { Repository } from "../repository.ts";
import { readObjects } from "./blobs.ts";

const PIECE_BYTES = 2 ** 20;
/** Git holds each entry against every path that it is given, so for more it is quicker to list them all. */
const MOST_NAMED_CHARACTERS = 4096;
/** No tree holds such a path, and git would fail on some of them. */
const OUTSIDE_ANY_TREE = /(^|\/)\.{0,2}(\/|$)|\0/;

/** The SHA-256 of each regular file among `paths`. A link or a submodule is not the file that it points to. */
export async function digestFiles(repository: Repository, commit: string, paths: readonly string[]) {
  const files = await regularFiles(
    repository,
    commit,
    new Set(paths.filter((path) => !OUTSIDE_ANY_TREE.test(path))),
  );
  const digests = files.map(({ path }) => ({ path, hash: createHash("sha256") }));
  const ids = files.map(({ id }) => id);
  for await (const { index, bytes } of readObjects(repository, ids, PIECE_BYTES))
    digests[index]?.hash.update(bytes);
  return new Map(digests.map(({ path, hash }) => [path, hash.digest("hex")]));
}

async function regularFiles(repository: Repository, commit: string, wanted: ReadonlySet<string>) {
  const files: { path: string; id: string }[] = [];
  if (wanted.size === 0) return files;
  const named = [...wanted].join().length <= MOST_NAMED_CHARACTERS ? wanted : [];
  const git = repository.start(["ls-tree", "-r", "-z", commit, "--", ...named], {
    env: { GIT_LITERAL_PATHSPECS: "1" },
  });
  for await (const records of recordsOf(git, "\0")) {
    for (const record of records) {
      const [, id, path] = /^100\d+ blob (\w+)\t(.*)$/s.exec(record) ?? [];
      if (id && path && wanted.has(path)) files.push({ path, id });
    }
  }
  return files;
}
