// A file that does not exist cannot be made read-only without a placeholder, which would break git. So each run
// records what was there, and what has appeared since is moved away. A record outlives a run that is killed.
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { WalledCheckout } from "./checkout.ts";
import { type Content, contentOf, findObeyed, isHarmless } from "./obeyed.ts";
import type { SetAside } from "./options.ts";
import { expand, textIfAny } from "./paths.ts";

interface RunRecord {
  pid: number;
  checkout: WalledCheckout;
  before: Record<string, Content>;
  setAside: SetAside[];
}

function save(file: string, record: RunRecord): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, JSON.stringify(record), { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}

export function loadRecord(file: string): RunRecord | undefined {
  const text = textIfAny(file);
  return text === undefined ? undefined : JSON.parse(text);
}

/** Renamed first, since that cannot fail on what it holds, and only then moved out of the checkout. What it `was` is put back. */
function moveAway(path: string, repositoryState: string, was?: Content): SetAside {
  const id = randomUUID().slice(0, 8);
  const beside = `${path}.set-aside-${id}`;
  chmodSync(dirname(path), statSync(dirname(path)).mode | 0o700);
  renameSync(path, beside);
  if (was && "bytes" in was) writeFileSync(path, was.bytes, { encoding: "base64", flag: "wx" });
  const movedTo = join(repositoryState, "set-aside", `${id}-${basename(path)}`);
  try {
    cpSync(beside, movedTo, { recursive: true, verbatimSymlinks: true });
    rmSync(beside, { recursive: true });
    return { path, movedTo };
  } catch {
    return { path, movedTo: beside };
  }
}

/** Sets one file aside while its run is going, puts back what it `was`, and notes that in the record. */
export function undo(file: string, path: string, was: Content | undefined): void {
  const moved = moveAway(path, dirname(dirname(file)), was);
  const record = loadRecord(file);
  if (record) save(file, { ...record, setAside: [...record.setAside, moved] });
}

/** Sets aside what is new since a record was made, puts back what was changed, and notes both in the record. */
export function sweep(git: string, file: string): SetAside[] {
  const record = loadRecord(file);
  if (!record) return [];
  const { checkout, before } = record;
  const moved = findObeyed(checkout).flatMap((path) => {
    const was = before[path];
    const isUnchanged = was && isDeepStrictEqual(was, contentOf(path));
    return isUnchanged || isHarmless(git, checkout, path, was)
      ? []
      : [moveAway(path, dirname(dirname(file)), was)];
  });
  const setAside = [...record.setAside, ...moved];
  if (moved.length > 0) save(file, { ...record, setAside });
  return setAside;
}

export function closeRecord(git: string, file: string): SetAside[] {
  const setAside = sweep(git, file);
  rmSync(file, { force: true });
  return setAside;
}

/** Runs that are still going are swept too, or this run would take what they planted for the person's. */
export function sweepEarlierRuns(git: string, checkout: WalledCheckout, repositoryState: string): SetAside[] {
  const moved = expand(repositoryState, "runs/*")
    .filter((file) => file.endsWith(".json"))
    .flatMap((file) => (existsSync(`/proc/${loadRecord(file)?.pid}`) ? sweep : closeRecord)(git, file));
  // Git never makes one here, so it needs no record to be known as planted.
  const planted = expand(checkout.common, "commondir").map((path) => moveAway(path, repositoryState));
  return [...moved, ...planted];
}

export function openRecord(
  checkout: WalledCheckout,
  before: RunRecord["before"],
  repositoryState: string,
): string {
  const file = join(repositoryState, "runs", `${randomUUID()}.json`);
  save(file, { pid: process.pid, checkout, before, setAside: [] });
  return file;
}
