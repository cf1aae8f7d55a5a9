import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { GitError } from "../git-process.ts";
import { oneLine } from "../refusal.ts";
import type { CacheLog } from "../remote-types.ts";
import type { Repository } from "../repository.ts";
import { DamageFinder } from "./damage.ts";

/** Reading the whole mirror unasked takes no more than about a hundredth of the time. */
const REST_FACTOR = 100;

/**
 * Throws a mirror away once it is shown to be damaged, and the next use builds it again. Only the mirror's own
 * files are evidence, so no request can cause a rebuild.
 */
export class MirrorHealth {
  readonly #mirror: Repository;
  readonly #finder: DamageFinder;
  readonly #log: CacheLog | undefined;
  readonly #closing: AbortSignal;
  #examining: Promise<boolean> | undefined;
  #restsUntil = 0;

  constructor(mirror: Repository, log: CacheLog | undefined, closing: AbortSignal) {
    this.#mirror = mirror;
    this.#finder = new DamageFinder(mirror.path);
    this.#log = log;
    this.#closing = closing;
  }

  /** Before each use. */
  async checkChanges(): Promise<void> {
    await this.#dropIf(() => this.#finder.inChangedFiles());
  }

  /** After a fetch, which may have been sent damage that only the client saw. */
  checkInBackground(): void {
    const start = performance.now();
    if (start < this.#restsUntil) return;
    this.#restsUntil = Number.POSITIVE_INFINITY;
    this.#dropIf(() => this.#finder.inAllFiles())
      .catch(() => {})
      .finally(() => {
        this.#restsUntil = start + (performance.now() - start) * REST_FACTOR;
      });
  }

  /** After a failure that the mirror may have caused. True if it is gone. Callers share one examination. */
  dropIfDamaged(): Promise<boolean> {
    this.#examining ??= this.#dropIf(
      async () => (await this.#finder.inAllFiles()) ?? this.#gapInHistory(),
    ).finally(() => {
      this.#examining = undefined;
    });
    return this.#examining;
  }

  async #gapInHistory(): Promise<string | undefined> {
    try {
      await this.#mirror.run(["rev-list", "--objects", "--all", "--quiet"], "", { signal: this.#closing });
      return undefined;
    } catch (error) {
      // A git that was stopped, or could not start, has shown nothing.
      return error instanceof GitError && error.exitCode !== null ? oneLine(error.stderr) : undefined;
    }
  }

  async #dropIf(findDamage: () => Promise<string | undefined>): Promise<boolean> {
    const mirror = this.#mirror;
    if (!mirror.exists()) return true;
    const folderId = () => statSync(mirror.path, { throwIfNoEntry: false })?.ino;
    const examined = folderId();
    const damage = await findDamage();
    // What was found says nothing of a mirror that has taken this one's place.
    if (!mirror.exists() || folderId() !== examined) return true;
    if (damage === undefined) return false;
    this.#log?.error({ mirror: mirror.path, damage }, "the git mirror is damaged, and will be rebuilt");
    rmSync(join(mirror.path, "packed-refs"), { force: true });
    return true;
  }
}
