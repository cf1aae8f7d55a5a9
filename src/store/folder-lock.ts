// The lock is a folder that holds one file, named for its holder. Renaming a folder succeeds only onto a missing
// or empty one, and a dead holder's file is removed by a name that no other will have: so there are never two.
import { randomUUID } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { causeOf } from "../node/files.ts";
import { WaybillError } from "../protocol/errors.ts";
import { LOCK_WAIT_MS } from "./store.ts";

const PID_NAMESPACE = "/proc/self/ns/pid";
/** Where our process ids mean something. A holder elsewhere cannot be known to be dead. */
const HERE = encodeURIComponent(hostname() + (existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ""));

/** Undefined if it fails with one of these codes. */
function unless<T>(codes: string[], act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (codes.includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

function isDead(holder: string): boolean {
  const [place, pid] = holder.split("+");
  try {
    if (place === HERE) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

function take(lock: string, id: string, holder: string): boolean {
  const draft = `${lock}.${id}`;
  mkdirSync(draft);
  try {
    writeFileSync(join(draft, holder), "");
    unless(["ENOTEMPTY", "EEXIST"], () => renameSync(draft, lock));
    return !existsSync(draft);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

function release(lock: string, holder: string): void {
  rmSync(join(lock, holder), { force: true });
  unless(["ENOTEMPTY", "EEXIST", "ENOENT"], () => rmdirSync(lock));
}

/** Gives the function that releases it. A killed holder loses the lock, and a paused one keeps it. */
export async function lockLedger(path: string): Promise<() => void> {
  const [lock, id] = [`${path}.held`, randomUUID()];
  const holder = `${HERE}+${process.pid}+${id}`;
  try {
    for (const giveUpAt = performance.now() + LOCK_WAIT_MS; performance.now() < giveUpAt; ) {
      const [other] = unless(["ENOENT"], () => readdirSync(lock)) ?? [];
      if (other === undefined && take(lock, id, holder)) return () => release(lock, holder);
      if (other !== undefined && isDead(other)) release(lock, other);
      else await sleep(2 + Math.random() * 10);
    }
    throw new Error(`another process has held it too long; if none is running, remove ${lock}`);
  } catch (cause) {
    const fault = existsSync(dirname(path)) ? causeOf(cause) : "its folder does not exist";
    throw new WaybillError("ledger_unavailable", `cannot lock the ledger ${path}: ${fault}`, {
      cause,
    });
  }
}
