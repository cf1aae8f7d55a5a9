import type { Refs } from "../refs.ts";

const FRESH_MS = 2_000;

/** One listing of the upstream's refs, which may still be on its way. */
export class RefListing {
  readonly refs: Promise<Refs>;
  /** On the monotonic clock. */
  #staleAt = Number.POSITIVE_INFINITY;

  constructor(listing: Refs | Promise<Refs>) {
    this.refs = Promise.resolve(listing);
    this.refs.then(
      () => {
        this.#staleAt = performance.now() + FRESH_MS;
      },
      () => {
        this.#staleAt = 0;
      },
    );
  }

  get isFresh(): boolean {
    return performance.now() < this.#staleAt;
  }
}
