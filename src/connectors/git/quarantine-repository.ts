import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { GitCommand, GitOptions, GitProcess } from "./git-process.ts";
import { layOutRepository, NOT_DURABLE, Repository } from "./repository.ts";
import type { Scratch } from "./scratch.ts";

const keyOf = (args: readonly string[]) => args.join("\0");

/** A repository for one push. It can read the mirror's objects, and adds nothing to them. */
export class QuarantineRepository extends Repository {
  readonly #scratch: Scratch;
  readonly #waiting = new Map<string, GitProcess>();

  constructor(scratch: Scratch, mirror: Repository) {
    super(scratch.create());
    this.#scratch = scratch;
    const objects = join(this.path, "objects");
    layOutRepository(this.path, NOT_DURABLE);
    mkdirSync(join(objects, "info"));
    writeFileSync(join(objects, "info/alternates"), `${relative(objects, join(mirror.path, "objects"))}\n`);
  }

  /**
   * Starts a command that does nothing until it has its input. The first to ask for that command gets it.
   * False if it was started before.
   */
  startAhead([args, options]: GitCommand): boolean {
    const key = keyOf(args);
    if (this.#waiting.has(key)) return false;
    this.#waiting.set(key, super.start(args, options));
    return true;
  }

  override start(args: readonly string[], options?: GitOptions): GitProcess {
    const waiting = this.#waiting.get(keyOf(args));
    this.#waiting.delete(keyOf(args));
    // One that was ended while it waited is replaced.
    return waiting && !waiting.stdout.destroyed ? waiting : super.start(args, options);
  }

  remove(): Promise<void> {
    for (const git of this.#waiting.values()) git.stdout.destroy();
    this.#waiting.clear();
    return this.#scratch.remove(this.path);
  }
}
