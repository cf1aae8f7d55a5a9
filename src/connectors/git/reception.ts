// From a push's advertisement to its quarantine. What is done ahead here only saves time; no push depends on it.
import { READ_OBJECTS } from "./blobs.ts";
import { logCommand } from "./changes.ts";
import type { GitCommand } from "./git-process.ts";
import { INDEX_PACK, readAhead, takeIn } from "./intake.ts";
import { FRESH_MS, isFresh, ReceivedPack, type Sighting, type Surroundings, sighted } from "./quarantine.ts";
import { QuarantineRepository } from "./quarantine-repository.ts";
import { packCommand } from "./rebuilt-pack.ts";
import type { Refs } from "./refs.ts";
import type { Quarantine } from "./remote-types.ts";

export class Reception {
  readonly #around: Surroundings;
  /** What the last push was told. The pack that follows uses it up. */
  #advertised: Sighting | undefined;
  #spare: QuarantineRepository | undefined;
  /** Set while a pack is expected. */
  #patience: NodeJS.Timeout | undefined;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /** While the upstream lists its tips, and then while the agent packs, the processes for that pack start. */
  async expectPush(listing: Promise<Refs>): Promise<Refs> {
    clearTimeout(this.#patience);
    this.#patience = setTimeout(() => this.standDown(), FRESH_MS);
    this.#startSoon(() => [INDEX_PACK, logCommand(this.#around.limits), READ_OBJECTS]);
    const refs = await listing;
    this.#advertised = sighted(refs);
    this.#startSoon((spare) => [packCommand(spare)]);
    return refs;
  }

  async receive(source: AsyncIterable<Uint8Array>): Promise<Quarantine> {
    const { mirror } = this.#around;
    const told = this.#advertised;
    this.#advertised = undefined;
    const pack = await readAhead(source);
    // A pack builds on what the upstream has. Only one that can be read twice risks finding the mirror behind.
    if (pack.isHeld && told && isFresh(told) && mirror.exists()) {
      const received = await this.#take(pack.chunks(), told);
      if (received.isWhole) return received;
      await received.discard();
      await mirror.dropIfDamaged();
    }
    return this.#take(pack.chunks(), sighted(await mirror.sync()));
  }

  standDown(): void {
    void this.#claimSpare()?.remove();
  }

  #claimSpare(): QuarantineRepository | undefined {
    const spare = this.#spare;
    this.#spare = undefined;
    clearTimeout(this.#patience);
    this.#patience = undefined;
    return spare;
  }

  /** Starting a process blocks, so it waits until what is ready to go has been written to the network. */
  #startSoon(commandsFor: (spare: QuarantineRepository) => GitCommand[]): void {
    const { scratch, mirror } = this.#around;
    setTimeout(() => {
      if (!this.#patience || !mirror.exists()) return;
      try {
        this.#spare ??= new QuarantineRepository(scratch, mirror);
        for (const command of commandsFor(this.#spare)) this.#spare.startAhead(command);
      } catch {
        // The push will meet the same fault, and report it.
      }
    });
  }

  async #take(pack: AsyncIterable<Uint8Array>, sighting: Sighting): Promise<ReceivedPack> {
    const { scratch, mirror, limits } = this.#around;
    if (this.#spare && !this.#spare.exists()) this.standDown();
    const repository = this.#claimSpare() ?? new QuarantineRepository(scratch, mirror);
    try {
      const { missing } = await takeIn(repository, pack, limits);
      return new ReceivedPack(this.#around, repository, sighting, missing);
    } catch (error) {
      await repository.remove();
      throw error;
    }
  }
}
