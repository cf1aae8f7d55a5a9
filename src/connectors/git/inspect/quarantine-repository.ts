import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { MINUTE } from "../../../protocol/time.ts";
import type { Scratch } from "../cache/scratch.ts";
import type { GitOptions, GitProcess } from "../git-process.ts";
import { layOutRepository, NOT_DURABLE, Repository } from "../repository.ts";

/** These last as long as the upload, the size of the pack or the scan for secrets makes them. */
const WHOLE_PACK = /^(index-pack|pack-objects|cat-file)$/;

/** The mirror's bitmap is for clones. It would make a push's pack larger, and differ from one try to the next. */
const NO_BITMAP = "[core]\nmultiPackIndex = false\n[pack]\nuseBitmaps = false\n";

/** A repository for one push. It can read the mirror's objects, and adds nothing to them. */
export class QuarantineRepository extends Repository {
  readonly #scratch: Scratch;

  constructor(scratch: Scratch, mirror: Repository) {
    super(scratch.create());
    this.#scratch = scratch;
    const objects = join(this.path, "objects");
    layOutRepository(this.path, NOT_DURABLE + NO_BITMAP);
    mkdirSync(join(objects, "info"));
    writeFileSync(join(objects, "info/alternates"), `${relative(objects, join(mirror.path, "objects"))}\n`);
  }

  override start(args: readonly string[], options: GitOptions = {}): GitProcess {
    const workLimitMs = (WHOLE_PACK.test(args[0] ?? "") ? 20 : 5) * MINUTE;
    // The send has the upstream's own limit, and its time-out is no refusal.
    return super.start(args, options.silenceMs === undefined ? { workLimitMs, ...options } : options);
  }

  remove(): Promise<void> {
    return this.#scratch.remove(this.path);
  }
}
