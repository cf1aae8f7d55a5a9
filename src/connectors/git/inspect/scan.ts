import type { Finding } from "../../../api/review.ts";
import { giveWay } from "../../../node/give-way.ts";
import { MINUTE } from "../../../protocol/time.ts";
import { inspectAside, tooSlow } from "../../inspection-threads.ts";
import type { Secret } from "../../secrets/find.ts";
import { PIECE_BYTES, type TextWindow, windowsOf } from "../../secrets/windows.ts";
import { oneLine } from "../refusal.ts";
import type { Repository } from "../repository.ts";
import { newContentIn, readObjects } from "./blobs.ts";
import type { CommitChange } from "./changes.ts";

const MAX_FINDINGS = 100;
/** Of the secrets that files held before. Past it, an old one counts as new. */
const MAX_REMEMBERED = 100_000;
const MAX_WINDOWS_AT_ONCE = 100;
const WHOLE_SCAN_MS = 15 * MINUTE;
const MESSAGE = "(the commit message)";

interface Scan {
  repository: Repository;
  read: typeof readObjects;
  agent: string | undefined;
  /** By `performance.now()`. */
  deadline: number;
}

interface Source {
  id: string;
  path: string;
}

/** `index` is the place of the window's file among the sources. */
type ScanBatch = (TextWindow & { index: number })[];

/** Small files go to the thread together, so that the usual push makes one trip. */
async function* batchesOf({ repository, read }: Scan, sources: readonly Source[]): AsyncGenerator<ScanBatch> {
  const ids = sources.map(({ id }) => id);
  let batch: ScanBatch = [];
  let batchBytes = 0;
  let windowOf: ReturnType<typeof windowsOf> | undefined;
  for await (const { index, bytes, isLast } of read(repository, ids, PIECE_BYTES)) {
    windowOf ??= windowsOf(sources[index]?.path ?? "");
    const window = windowOf(bytes, isLast);
    if (isLast) windowOf = undefined;
    if (!window) continue;
    batchBytes += bytes.length;
    if (batch.push({ ...window, index }) < MAX_WINDOWS_AT_ONCE && batchBytes < PIECE_BYTES) continue;
    yield batch;
    batch = [];
    batchBytes = 0;
  }
  if (batch.length > 0) yield batch;
}

async function* secretsIn(
  scan: Scan,
  sources: readonly Source[],
): AsyncGenerator<Secret & { index: number }> {
  const { agent, deadline } = scan;
  let linesBefore = 0;
  for await (const batch of batchesOf(scan, sources)) {
    if (performance.now() > deadline) throw tooSlow("scanning the push for secrets", WHOLE_SCAN_MS);
    const files = oneLine(`${batch[0]?.path}${batch.length > 1 ? " and the files after it" : ""}`);
    const scanned = await inspectAside(agent, `scanning ${files} for secrets`, "findSecrets", batch);
    for (const [place, { secrets, lines }] of scanned.entries()) {
      const { index, overlap } = batch[place] as ScanBatch[number];
      for (const secret of secrets) {
        await giveWay();
        yield { ...secret, index, line: secret.line + linesBefore };
      }
      linesBefore = overlap === 0 ? 0 : linesBefore + lines;
    }
  }
}

export interface ScanResult {
  certain: Finding[];
  /** What may well be made up. */
  doubtful: Finding[];
}

/** The secrets that new commits add, in a file or a message. One that its file held already is not the push's doing. */
export async function scanCommits(
  repository: Repository,
  commits: readonly string[],
  changes: readonly CommitChange[],
  agent: string | undefined,
  read = readObjects,
): Promise<ScanResult> {
  const scan = { repository, read, agent, deadline: performance.now() + WHOLE_SCAN_MS };
  const sources = [
    ...(await newContentIn(changes)).map(({ newId, oldId, oldMode, path, commit }) => ({
      id: newId,
      path,
      commit,
      was: oldMode.startsWith("100") ? oldId : undefined,
    })),
    ...commits.map((commit) => ({ id: commit, path: MESSAGE, commit, was: undefined })),
  ];
  // Secrets come file by file, so only the latest file's are kept.
  let before: { id: string; digests: Set<string> } | undefined;
  async function digestsIn(id: string, path: string): Promise<Set<string>> {
    if (before?.id === id) return before.digests;
    before = { id, digests: new Set() };
    for await (const { digest } of secretsIn(scan, [{ id, path }]))
      if (before.digests.add(digest).size >= MAX_REMEMBERED) break;
    return before.digests;
  }

  const [certain, doubtful] = [new Map<string, Finding>(), new Map<string, Finding>()];
  for await (const { index, line, rule, digest, isDoubtful } of secretsIn(scan, sources)) {
    const source = sources[index];
    if (!source || (source.was !== undefined && (await digestsIn(source.was, source.path)).has(digest)))
      continue;
    const finding = { path: source.path, line, rule, commit: source.commit };
    // However many doubtful ones come first, the scan goes on for a certain one.
    if (!isDoubtful) certain.set(`${index} ${line} ${rule}`, finding);
    else if (doubtful.size < MAX_FINDINGS) doubtful.set(`${index} ${line}`, finding);
    if (certain.size >= MAX_FINDINGS) break;
  }
  return { certain: [...certain.values()], doubtful: [...doubtful.values()] };
}
