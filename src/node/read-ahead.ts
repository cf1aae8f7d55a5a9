import { SECOND } from "../protocol/time.ts";

const FRESH_MS = 2 * SECOND;

/**
 * Readings of something far away that were begun before they were needed, so that they travel beside others.
 * Each serves once, and only while it is under way or has just been answered.
 */
export class ReadAhead<T> {
  /** `answeredAt` is on the monotonic clock. */
  readonly #begun = new Map<string, { answer: Promise<T>; answeredAt?: number }>();

  /** It replaces an earlier reading that has been answered, unless `keepsFresh`. One that is under way is kept. */
  begin(id: string, read: () => Promise<T>, keepsFresh = false): void {
    this.#forgetStale();
    const earlier = this.#begun.get(id);
    if (earlier && (keepsFresh || earlier.answeredAt === undefined)) return;
    const reading: { answer: Promise<T>; answeredAt?: number } = { answer: read() };
    const note = () => {
      reading.answeredAt = performance.now();
    };
    reading.answer.then(note, note);
    this.#begun.set(id, reading);
  }

  /** The reading that was begun, or else a new one. */
  take(id: string, read: () => Promise<T>): Promise<T> {
    this.#forgetStale();
    const begun = this.#begun.get(id);
    this.#begun.delete(id);
    return begun?.answer ?? read();
  }

  #forgetStale(): void {
    const now = performance.now();
    for (const [id, { answeredAt = now }] of this.#begun)
      if (now - answeredAt > FRESH_MS) this.#begun.delete(id);
  }
}
