export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Bytes that are not in the form that git's protocol or pack format gives them. */
export class FormatError extends Error {}

/** Reads a stream in pieces of the caller's choosing. It never closes the stream. */
export class ByteReader {
  readonly #source: AsyncIterator<Uint8Array> | Iterator<Uint8Array>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: Bytes) {
    this.#source =
      Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }

  /** What has arrived and is unread. */
  protected get held(): Buffer {
    return this.#held;
  }

  /** All that has arrived and is unread, which is at least `count` bytes. */
  async peek(count: number): Promise<Buffer> {
    while (this.#held.length < count) {
      if (!(await this.#fill())) throw new FormatError("it was cut short");
    }
    return this.#held;
  }

  skip(count: number): void {
    this.#held = this.#held.subarray(count);
  }

  async take(count: number): Promise<Buffer> {
    const taken = (await this.peek(count)).subarray(0, count);
    this.skip(count);
    return taken;
  }

  async isAtEnd(): Promise<boolean> {
    while (this.#held.length === 0) {
      if (!(await this.#fill())) return true;
    }
    return false;
  }

  /** If the caller stops early, a later call goes on from there. */
  async *rest(): AsyncGenerator<Buffer> {
    while (!(await this.isAtEnd())) yield await this.take(this.#held.length);
  }

  async drain(): Promise<void> {
    for await (const _ of this.rest());
  }

  async #fill(): Promise<boolean> {
    const { done, value } = await this.#source.next();
    if (done) return false;
    const chunk = Buffer.from(value.buffer, value.byteOffset, value.length);
    this.#held = this.#held.length === 0 ? chunk : Buffer.concat([this.#held, chunk]);
    return true;
  }
}
