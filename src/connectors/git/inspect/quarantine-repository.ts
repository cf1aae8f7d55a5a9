import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { Scratch } from "../cache/scratch.ts";
import { layOutRepository, NOT_DURABLE, Repository } from "../repository.ts";

/** A repository for one push. It can read the mirror's objects, and adds nothing to them. */
export class QuarantineRepository extends Repository {
  readonly #scratch: Scratch;

  constructor(scratch: Scratch, mirror: Repository) {
    super(scratch.create());
    this.#scratch = scratch;
    const objects = join(this.path, "objects");
    layOutRepository(this.path, NOT_DURABLE);
    mkdirSync(join(objects, "info"));
    writeFileSync(join(objects, "info/alternates"), `${relative(objects, join(mirror.path, "objects"))}\n`);
  }

  remove(): Promise<void> {
    return this.#scratch.remove(this.path);
  }
}
