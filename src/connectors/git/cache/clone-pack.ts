// Most of a large clone's time goes into making a pack at one end and indexing it at the other. So the broker keeps one
// pack of the default branch's history, with its index. A new clone copies both files, and fetches only the rest.
import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import type { ClonePackHeading } from "../../../api/clone-pack.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { EffectRefusal } from "../../connector.ts";
import { QuarantineRepository } from "../inspect/quarantine-repository.ts";
import { isObjectId, tipOf } from "../refs.ts";
import type { CacheLog } from "../remote-types.ts";
import { DamageFinder } from "./damage.ts";
import type { Mirror } from "./mirror.ts";
import type { Scratch } from "./scratch.ts";

/** A pack that lacks more of the branch's commits is still served, while the next one is made. */
const MOST_COMMITS_BEHIND = 200;
const READ_BYTES = 2 ** 18;

export class ClonePacks {
  /** Holds a small repository for each pack, named for its commit. None changes once it is there. */
  readonly #root: string;
  readonly #mirror: Mirror;
  readonly #scratch: Scratch;
  readonly #log: CacheLog | undefined;
  readonly #closing = new AbortController();
  readonly #finders = new Map<string, DamageFinder>();
  #making: Promise<void> | undefined;

  constructor(root: string, mirror: Mirror, scratch: Scratch, log: CacheLog | undefined) {
    this.#root = root;
    this.#mirror = mirror;
    this.#scratch = scratch;
    this.#log = log;
  }

  /** A heading, a pack and its index. Undefined if there is none to give: the clone then fetches everything. */
  async open(): Promise<Readable | undefined> {
    try {
      if (!this.#mirror.isLarge()) return undefined;
      const refs = await this.#mirror.live(({ defaultBranch }) => [defaultBranch]);
      const [branch, tip] = [refs.defaultBranch, tipOf(refs, refs.defaultBranch)];
      if (branch === null || tip === null) return undefined;
      const commit = (await this.#heldUnder(tip)) ?? (await this.#make(tip).then(() => this.#heldUnder(tip)));
      return commit === undefined ? undefined : await this.#read(branch, commit);
    } catch (error) {
      // The fetch that follows reports an upstream that cannot be read, and mends a damaged mirror.
      if (!(error instanceof EffectRefusal)) this.#report(error);
      return undefined;
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled([this.#making]);
  }

  #held(): string[] {
    return existsSync(this.#root) ? readdirSync(this.#root).filter(isObjectId) : [];
  }

  /** The commit of a sound pack that holds nothing but what the live tip reaches. So nothing purged is served. */
  async #heldUnder(tip: string): Promise<string | undefined> {
    for (const commit of this.#held()) {
      const behind = await this.#commitsBetween(commit, tip);
      if (behind === undefined || !(await this.#isSound(commit))) {
        await this.#remove(commit);
        continue;
      }
      if (behind > MOST_COMMITS_BEHIND) this.#make(tip).catch((error) => this.#report(error));
      return commit;
    }
    return undefined;
  }

  /** Undefined unless `commit` is the tip or lies under it. */
  async #commitsBetween(commit: string, tip: string): Promise<number | undefined> {
    if (commit === tip) return 0;
    const args = ["rev-list", "--count", "--left-right", `${commit}...${tip}`, "--"];
    // A mirror that was built again lacks a commit that has been purged.
    const [dropped, added] = (await this.#mirror.run(args).catch(() => "")).split("\t");
    return dropped === "0" ? Number(added) : undefined;
  }

  async #isSound(commit: string): Promise<boolean> {
    const finder = this.#finders.get(commit) ?? new DamageFinder(join(this.#root, commit));
    this.#finders.set(commit, finder);
    return (await finder.inChangedFiles().catch(messageOf)) === undefined;
  }

  /** Callers that wait together share one run. */
  #make(tip: string): Promise<void> {
    this.#making ??= this.#pack(tip).finally(() => {
      this.#making = undefined;
    });
    return this.#making;
  }

  async #pack(tip: string): Promise<void> {
    const draft = new QuarantineRepository(this.#scratch, this.#mirror);
    const place = join(this.#root, tip);
    try {
      const args = [
        "pack-objects",
        "--revs",
        "--delta-base-offset",
        "-q",
        join(draft.path, "objects/pack/pack"),
      ];
      await draft.run(args, `${tip}\n`, { signal: this.#closing.signal });
      writeFileSync(join(draft.path, "packed-refs"), "");
      mkdirSync(this.#root, { recursive: true, mode: 0o700 });
      // Another broker may have been first.
      if (!existsSync(place)) renameSync(draft.path, place);
    } finally {
      await draft.remove();
    }
    for (const other of this.#held()) if (other !== tip) await this.#remove(other);
  }

  #remove(commit: string): Promise<void> {
    this.#finders.delete(commit);
    return this.#scratch.remove(join(this.#root, commit));
  }

  /** Both files are opened first, so a newer pack may take their place while they are sent. */
  async #read(branch: string, commit: string): Promise<Readable | undefined> {
    const folder = join(this.#root, commit, "objects/pack");
    const name = readdirSync(folder).find((each) => each.endsWith(".idx"));
    const files: FileHandle[] = [];
    const close = () => void Promise.allSettled(files.map((file) => file.close()));
    try {
      if (name === undefined) throw new Error(`${folder} holds no index`);
      for (const each of [name.replace(/idx$/, "pack"), name]) files.push(await open(join(folder, each)));
      const [pack, index] = await Promise.all(files.map((file) => file.stat()));
      const heading = { branch, commit, pack_bytes: pack?.size ?? 0, index_bytes: index?.size ?? 0 };
      return Readable.from(contentOf(heading, files), { objectMode: false }).on("close", close);
    } catch (error) {
      close();
      if ((error as NodeJS.ErrnoException).code !== "EMFILE") await this.#remove(commit);
      throw error;
    }
  }

  #report(error: unknown): void {
    if (this.#closing.signal.aborted) return;
    this.#log?.error({ cause: messageOf(error) }, "the pack for new clones could not be made or read");
  }
}

async function* contentOf(heading: ClonePackHeading, files: readonly FileHandle[]): AsyncGenerator<Buffer> {
  yield Buffer.from(`${JSON.stringify(heading)}\n`);
  for (const file of files) yield* file.createReadStream({ autoClose: false, highWaterMark: READ_BYTES });
}
