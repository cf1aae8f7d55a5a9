import { existsSync, mkdirSync, mkdtempSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";

/** Across all remotes, since an earlier process may have had this one's id. */
const inUse = new Set<string>();

/** Temporary folders, named for their process so that brokers which share a cache spare each other's. */
export class Scratch {
  readonly #root: string;
  readonly #own = new Set<string>();
  readonly #removals = new Set<Promise<void>>();

  constructor(root: string) {
    this.#root = root;
    for (const name of existsSync(root) ? readdirSync(root) : []) {
      const path = join(root, name);
      if (!inUse.has(path) && !isAnotherLiveProcess(Number.parseInt(name, 10))) void this.remove(path);
    }
  }

  create(): string {
    mkdirSync(this.#root, { recursive: true, mode: 0o700 });
    const path = mkdtempSync(join(this.#root, `${process.pid}-`));
    inUse.add(path);
    this.#own.add(path);
    return path;
  }

  /** Never fails: what stays behind goes at the next start. */
  remove(path: string): Promise<void> {
    inUse.delete(path);
    this.#own.delete(path);
    const removal = rm(path, { recursive: true, force: true, maxRetries: 3 })
      .catch(() => {})
      .finally(() => this.#removals.delete(removal));
    this.#removals.add(removal);
    return removal;
  }

  async close(): Promise<void> {
    for (const path of this.#own) void this.remove(path);
    await Promise.all(this.#removals);
  }
}

function isAnotherLiveProcess(pid: number): boolean {
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}
