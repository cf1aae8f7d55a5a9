import { createHash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "../../store/file-lock.ts";
import { realOf } from "../../wall/paths.ts";
import { backgroundFolder } from "./background.ts";

const LOOK_MS = 50;

/** Lets one command at a time do a job on a home, which need not exist yet. A killed holder blocks nobody. */
export async function oneAtATime<T>(
  job: "set-up" | "start",
  home: string,
  work: () => Promise<T>,
  onWait?: () => void,
): Promise<T> {
  const name = createHash("sha256").update(realOf(home)).digest("hex").slice(0, 16);
  const file = join(backgroundFolder(), `${name}.${job}.lock`);
  mkdirSync(backgroundFolder(), { recursive: true, mode: 0o700 });
  let release = tryLock(file);
  if (!release) onWait?.();
  while (!release) release = await sleep(LOOK_MS).then(() => tryLock(file));
  return work().finally(release);
}
