// The mirror holds only what the upstream has shown or taken, so nothing refused or staged can be fetched from it.
// Invariant: every id in `packed-refs` has its whole history here. That file is the only record of refs, and is
// replaced in one step, which spares every push a process and lets several brokers share a cache.
import { randomUUID } from "node:crypto";
import {
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { HOUR, SECOND } from "../../../protocol/time.ts";
import { EffectRefusal } from "../../connector.ts";
import { HEADS, type Refs, refsOf, TAGS, tipOf, toRefs, ZERO_ID } from "../refs.ts";
import { toRefusal } from "../refusal.ts";
import type { CacheLog } from "../remote-types.ts";
import { layOutRepository, Repository } from "../repository.ts";
import { lastMeterIn } from "../upstream/progress.ts";
import type { RefUpdate, Upstream } from "../upstream/upstream.ts";
import { MirrorHealth } from "./mirror-health.ts";
import type { Scratch } from "./scratch.ts";

const MAX_PACKS = 24;
/** Git clones a smaller repository in about the time that asking the upstream once more would take. */
const LARGE_BYTES = 4 * 2 ** 20;
const LOG_PROGRESS_MS = 5 * SECOND;
const LANDMARK_DISTANCES = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024];

export class Mirror extends Repository {
  readonly health: MirrorHealth;
  /** How far the fetch from the upstream has got, while there is one. */
  progress: string | undefined;
  readonly #log: CacheLog | undefined;
  readonly #upstream: Upstream;
  readonly #scratch: Scratch;
  readonly #closing = new AbortController();
  #running: Promise<unknown> = Promise.resolve();
  #next: Promise<Refs> | undefined;
  #repacking: Promise<unknown> | undefined;
  #bitmapRestsUntil = 0;
  #landmarks: Promise<string[]> | undefined;

  constructor(path: string, upstream: Upstream, scratch: Scratch, log: CacheLog | undefined) {
    super(path);
    this.health = new MirrorHealth(this, log, this.#closing.signal);
    this.#log = log;
    this.#upstream = upstream;
    this.#scratch = scratch;
  }

  override exists(): boolean {
    return super.exists() && existsSync(join(this.path, "packed-refs"));
  }

  /** False while the first fetch is under way, and for an empty upstream. */
  isFilled(): boolean {
    return this.exists() && statSync(join(this.path, "packed-refs")).size > 0;
  }

  /** Whether it is worth preparing for clones. */
  isLarge(): boolean {
    if (!this.isFilled()) return false;
    const folder = join(this.path, "objects/pack");
    const sizeOf = (name: string) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
    return readdirSync(folder).reduce((bytes, name) => bytes + sizeOf(name), 0) >= LARGE_BYTES;
  }

  /**
   * After a plain clone. A bitmap spares the next ones a walk of the whole history, and stays true whatever is purged.
   * Git still walks what has come since, and a repack may remove the bitmap, so it is written again now and then.
   */
  prepareForClones(): void {
    if (this.#repacking || performance.now() < this.#bitmapRestsUntil || !this.isLarge()) return;
    this.#bitmapRestsUntil = performance.now() + HOUR;
    this.#inBackground(["multi-pack-index", "write", "--bitmap", "--no-progress"]);
  }

  /** Whether the whole history of each is known to be here. */
  holds(ids: readonly (string | null | undefined)[]): boolean {
    if (!this.exists()) return false;
    const refs = this.#packedRefs();
    return ids.every((id) => !id || refs.includes(`${id} `));
  }

  /** The upstream's refs as they were last seen. */
  remembered(): Refs | undefined {
    if (!this.isFilled()) return undefined;
    const head = readFileSync(join(this.path, "HEAD"), "utf8").replace(/^ref: |\n$/g, "");
    return refsOf(this.#heldIds(), head);
  }

  /** The live branches, with the history of those that `needed` picks from them. */
  async live(needed: (refs: Refs) => (string | null | undefined)[], prefixes = [HEADS]): Promise<Refs> {
    const [refs] = await Promise.all([this.#upstream.list(prefixes), this.health.checkChanges()]);
    return this.holds(needed(refs).map((branch) => tipOf(refs, branch))) ? refs : this.sync();
  }

  /** Catches up with the upstream as it is after this call. Callers that wait together share one run. */
  sync(): Promise<Refs> {
    this.#next ??= this.#running.then(() => {
      this.#next = undefined;
      const run = this.#catchUp(true);
      this.#running = run.catch(() => {});
      return run;
    });
    return this.#next;
  }

  /** Takes in a push that the upstream accepted, with no fetch. If it cannot, the next sync fetches it. */
  adopt({ ref, old, commit, pack }: RefUpdate, base: string | undefined): void {
    try {
      const ids = this.#heldIds();
      if (!this.holds([old, base]) || (ids.get(ref) ?? null) !== old) return;
      if (commit === ZERO_ID) {
        this.#publish(new Map([...ids].filter(([name]) => name !== ref)));
        return;
      }
      // Git finds a pack by its index, so that goes in last.
      for (const file of [pack.file, pack.index]) {
        const target = join(this.path, "objects/pack", basename(file));
        if (!existsSync(target)) linkSync(file, target);
      }
      this.#publish(new Map(ids).set(ref, commit));
      this.#limitPacks();
    } catch {
      // The push has landed, whatever becomes of the cache.
    }
  }

  /** Ancestors of a tip, ever further back. An agent that is behind has one of them, and sends only what follows. */
  landmarks(tip: string): Promise<string[]> {
    this.#landmarks ??= this.run(["rev-list", "--first-parent", "--max-count=1025", tip, "--"]).then(
      (output) => output.split("\n").filter((id, distance) => id && LANDMARK_DISTANCES.includes(distance)),
      () => [],
    );
    return this.#landmarks;
  }

  /** Builds the mirror, unless there is a sound one. */
  async ensure(): Promise<void> {
    await this.health.checkChanges();
    if (!this.isFilled()) await this.sync();
  }

  /** Does work that reads the mirror. If damage makes it fail, it is done once more, on a new mirror. */
  async read<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof EffectRefusal || !(await this.health.dropIfDamaged())) throw error;
      await this.sync();
      return work();
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled([this.#next, this.#running, this.#repacking]);
  }

  async #catchUp(mayRetry: boolean): Promise<Refs> {
    const [refs] = await Promise.all([this.#upstream.list([HEADS, TAGS]), this.health.checkChanges()]);
    try {
      if (!this.exists()) this.#create();
      const held = new Set(this.#heldIds().values());
      const wanted = [...new Set(refs.ids.values())].filter((id) => !held.has(id));
      if (wanted.length > 0) {
        await this.#fetch(wanted, [...held]);
        this.#landmarks = undefined;
        this.#limitPacks();
      }
      this.#replace("HEAD", `ref: ${HEADS}${refs.defaultBranch ?? "main"}\n`);
      this.#publish(refs.ids);
      return refs;
    } catch (error) {
      // A ref may have been rewritten since the listing, or the cache deleted under the fetch.
      if (!mayRetry || this.#closing.signal.aborted) throw toRefusal(error);
      await this.health.dropIfDamaged();
      return this.#catchUp(false);
    }
  }

  async #fetch(wanted: readonly string[], held: readonly string[]): Promise<void> {
    this.progress = "Waiting for the upstream";
    const report = () => this.#log?.info({ progress: this.progress }, "the git mirror is being fetched");
    const timer = setInterval(report, LOG_PROGRESS_MS);
    try {
      await this.#upstream.fetch(this, wanted, held, (text) => {
        this.progress = lastMeterIn(text) ?? this.progress;
      });
      if (held.length === 0) this.#log?.info({ mirror: this.path }, "the git mirror is built");
    } finally {
      clearInterval(timer);
      this.progress = undefined;
    }
  }

  #create(): void {
    const draft = this.#scratch.create();
    layOutRepository(draft);
    writeFileSync(join(draft, "packed-refs"), "");
    this.#landmarks = undefined;
    try {
      if (!this.exists()) rmSync(this.path, { recursive: true, force: true });
      renameSync(draft, this.path);
    } catch (error) {
      // Another broker may have been first.
      if (!this.exists()) throw error;
    } finally {
      void this.#scratch.remove(draft);
    }
  }

  #packedRefs(): string {
    return readFileSync(join(this.path, "packed-refs"), "utf8");
  }

  #heldIds(): ReadonlyMap<string, string> {
    return toRefs(this.#packedRefs().split("\n"), undefined, [HEADS, TAGS]).ids;
  }

  #publish(ids: ReadonlyMap<string, string>): void {
    this.#replace("packed-refs", [...ids].map(([name, id]) => `${id} ${name}\n`).join(""));
  }

  #replace(name: string, content: string): void {
    const path = join(this.path, name);
    if (readFileSync(path, "utf8") === content) return;
    const draft = `${path}.${randomUUID()}`;
    writeFileSync(draft, content);
    renameSync(draft, path);
  }

  /** A geometric repack leaves the large packs alone, and drops no object that a push in flight may build on. */
  #limitPacks(): void {
    const packs = readdirSync(join(this.path, "objects/pack")).filter((name) => name.endsWith(".pack"));
    if (packs.length > MAX_PACKS) this.#inBackground(["repack", "--geometric=2", "-d", "-n", "-q"]);
  }

  /** One at a time, since each reads the packs that another may remove. */
  #inBackground(args: string[]): void {
    if (this.#closing.signal.aborted) return;
    this.#repacking ??= this.run(args, "", { signal: this.#closing.signal })
      .catch(() => {})
      .finally(() => {
        this.#repacking = undefined;
      });
  }
}
