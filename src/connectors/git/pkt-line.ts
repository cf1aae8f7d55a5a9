// Git's framing (gitprotocol-common): four hex digits that count themselves, then the payload.
const HEADER_BYTES = 4;
export const MAX_PAYLOAD_BYTES = 65_516;
export const FLUSH = Buffer.from("0000");
export const DELIMITER = Buffer.from("0001");
export const BAND = { data: 1, progress: 2, error: 3 } as const;

export class PktLineError extends Error {}

export function pktLine(payload: string | Uint8Array): Buffer {
  const bytes = Buffer.from(payload);
  if (bytes.length > MAX_PAYLOAD_BYTES) throw new PktLineError("a line is too long for git's protocol");
  const header = (bytes.length + HEADER_BYTES).toString(16).padStart(HEADER_BYTES, "0");
  return Buffer.concat([Buffer.from(header), bytes]);
}

/** Lines of text, closed by a flush. */
export function pktSection(lines: readonly string[]): Buffer {
  return Buffer.concat([...lines.map((line) => pktLine(`${line}\n`)), FLUSH]);
}

/** Bytes of any length on one band. No bytes make one empty packet, which is git's keep-alive. */
export function sideBand(band: number, bytes: Uint8Array): Buffer {
  const room = MAX_PAYLOAD_BYTES - 1;
  const packets = Array.from({ length: Math.ceil(bytes.length / room) || 1 }, (_, index) =>
    pktLine(Buffer.concat([Buffer.of(band), bytes.subarray(index * room, (index + 1) * room)])),
  );
  return Buffer.concat(packets);
}

export class PktReader {
  readonly #source: AsyncIterator<Uint8Array> | Iterator<Uint8Array>;
  #held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>) {
    this.#source =
      Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }

  /** The payloads up to the next flush, which must come. */
  async *packets(): AsyncGenerator<Buffer> {
    for (;;) {
      const header = (await this.#take(HEADER_BYTES)).toString("latin1");
      if (header === "0000") return;
      const length = /^[0-9a-f]{4}$/i.test(header) ? Number.parseInt(header, 16) - HEADER_BYTES : -1;
      if (length < 0 || length > MAX_PAYLOAD_BYTES) throw new PktLineError("it is not in git's protocol");
      yield await this.#take(length);
    }
  }

  /** The same as text, without line feeds. */
  async section(maxBytes: number): Promise<string[]> {
    const lines: string[] = [];
    let bytes = 0;
    for await (const payload of this.packets()) {
      bytes += HEADER_BYTES + payload.length;
      if (bytes > maxBytes) throw new PktLineError(`its lines are over ${maxBytes} bytes long in all`);
      lines.push(payload.toString().replace(/\n$/, ""));
    }
    return lines;
  }

  /** What follows the lines. Stopping early leaves the source open, and a later call goes on from there. */
  async *rest(): AsyncGenerator<Buffer> {
    while (this.#held.length > 0 || (await this.#fill())) yield await this.#take(this.#held.length);
  }

  async drain(): Promise<void> {
    for await (const _ of this.rest());
  }

  async #take(count: number): Promise<Buffer> {
    while (this.#held.length < count) {
      if (!(await this.#fill())) throw new PktLineError("it was cut short");
    }
    const taken = this.#held.subarray(0, count);
    this.#held = this.#held.subarray(count);
    return taken;
  }

  async #fill(): Promise<boolean> {
    const { done, value } = await this.#source.next();
    if (done) return false;
    const chunk = Buffer.from(value.buffer, value.byteOffset, value.length);
    this.#held = this.#held.length === 0 ? chunk : Buffer.concat([this.#held, chunk]);
    return true;
  }
}
