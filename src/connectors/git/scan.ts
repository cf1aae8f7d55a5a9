import type { Finding } from "../../api/review.ts";
import { findSecrets, type Secret } from "../secrets.ts";
import { newContentIn, readObjects } from "./blobs.ts";
import type { CommitChange } from "./changes.ts";
import type { Repository } from "./repository.ts";

const PIECE_BYTES = 2 ** 20;
/** Longer than a private key, so that none is missed for lying across two pieces. */
const OVERLAP_BYTES = 2 ** 14;
/** Git's own test of whether a file is binary. */
const SNIFFED_BYTES = 8000;
const MAX_FINDINGS = 100;
const MESSAGE = "(the commit message)";

interface Source {
  id: string;
  path: string;
}

async function* secretsIn(
  repository: Repository,
  sources: readonly Source[],
): AsyncGenerator<Secret & { index: number }> {
  let carried: Buffer = Buffer.alloc(0);
  let linesBefore = 0;
  let isBinary = false;
  for await (const { index, bytes, isFirst } of readObjects(
    repository,
    sources.map(({ id }) => id),
    PIECE_BYTES,
  )) {
    if (isFirst) isBinary = bytes.subarray(0, SNIFFED_BYTES).includes(0);
    if (isBinary) continue;
    const window = isFirst ? bytes : Buffer.concat([carried, bytes]);
    if (isFirst) linesBefore = 0;
    for (const secret of await findSecrets(window.toString(), sources[index]?.path ?? "")) {
      yield { ...secret, index, line: secret.line + linesBefore };
    }
    if (bytes.length < PIECE_BYTES) continue;
    carried = window.subarray(-OVERLAP_BYTES);
    linesBefore += window.subarray(0, -OVERLAP_BYTES).toString("latin1").split("\n").length - 1;
  }
}

/** The secrets that new commits add, in a file or a message. One that its file held already is not the push's doing. */
export async function scanCommits(
  repository: Repository,
  commits: readonly string[],
  changes: readonly CommitChange[],
): Promise<Finding[]> {
  const sources = [
    ...newContentIn(changes).map(({ newId, oldId, oldMode, path, commit }) => ({
      id: newId,
      path,
      commit,
      was: oldMode.startsWith("100") ? oldId : undefined,
    })),
    ...commits.map((commit) => ({ id: commit, path: MESSAGE, commit, was: undefined })),
  ];
  const heldBefore = new Map<string, Set<string>>();
  async function digestsIn(id: string, path: string): Promise<Set<string>> {
    const digests = heldBefore.get(id) ?? new Set<string>();
    if (!heldBefore.has(id))
      for await (const { digest } of secretsIn(repository, [{ id, path }])) digests.add(digest);
    heldBefore.set(id, digests);
    return digests;
  }

  const findings = new Map<string, Finding>();
  for await (const { index, line, rule, digest } of secretsIn(repository, sources)) {
    const source = sources[index];
    if (!source || (source.was !== undefined && (await digestsIn(source.was, source.path)).has(digest)))
      continue;
    findings.set(`${index} ${line} ${rule}`, { path: source.path, line, rule, commit: source.commit });
    if (findings.size >= MAX_FINDINGS) break;
  }
  return [...findings.values()];
}
