// From a push's advertisement to its quarantine.
import { prepareToScan } from "../../inspection-threads.ts";
import { readAhead, takeIn } from "../inspect/intake.ts";
import { cacheLost, ReceivedPack, type Surroundings } from "../inspect/quarantine.ts";
import { QuarantineRepository } from "../inspect/quarantine-repository.ts";
import { HEADS, type Refs } from "../refs.ts";
import { toRefusal } from "../refusal.ts";
import type { Quarantine } from "../remote-types.ts";
import { RefListing } from "../upstream/ref-listing.ts";

export class Reception {
  readonly #around: Surroundings;
  /** Begun for the last advertisement. The pack that follows uses it up. */
  #listing: RefListing | undefined;
  #listingsUnderWay = 0;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /**
   * The upstream lists its tips while the agent packs. True if the advertisement may go ahead of that. Only one
   * at a time may, since no limit on requests counts a listing that has outlived its own.
   */
  expectPush(listing: Promise<Refs>): boolean {
    this.#listing = new RefListing(listing);
    this.#around.upstream.expectPush?.();
    prepareToScan();
    const end = () => this.#listingsUnderWay--;
    listing.then(end, end);
    return ++this.#listingsUnderWay === 1;
  }

  async receive(source: AsyncIterable<Uint8Array>): Promise<Quarantine> {
    const { mirror, upstream } = this.#around;
    const begun = this.#listing;
    this.#listing = undefined;
    const pack = await readAhead(source);
    upstream.expectPush?.();
    await mirror.health.checkChanges();
    // A pack builds on what the upstream has. Only one that can be read twice risks finding the mirror behind.
    if (pack.isHeld && mirror.isFilled()) {
      const received = await this.#take(
        pack.chunks(),
        begun?.isFresh ? begun : new RefListing(upstream.list([HEADS])),
      );
      if (received.isWhole) return received;
      await received.discard();
    }
    const take = async () => this.#take(pack.chunks(), new RefListing(await mirror.sync()));
    const received = await take();
    if (received.isWhole || !pack.isHeld || !(await mirror.health.dropIfDamaged())) return received;
    await received.discard();
    return take();
  }

  async #take(pack: AsyncIterable<Uint8Array>, listing: RefListing): Promise<ReceivedPack> {
    const repository = new QuarantineRepository(this.#around.scratch, this.#around.mirror);
    try {
      const { missing } = await takeIn(repository, pack, this.#around.limits);
      return new ReceivedPack(this.#around, repository, listing, missing);
    } catch (error) {
      await repository.remove();
      // Git reads the mirror to complete a thin pack, and blames the pack for what it cannot read there.
      const mayBeDamage = toRefusal(error).reason.code !== "pack_too_large";
      if (mayBeDamage && (await this.#around.mirror.health.dropIfDamaged())) throw cacheLost();
      throw error;
    }
  }
}
