// Git's framing (gitprotocol-common): four hex digits that count themselves, then the payload.
import { ByteReader, FormatError } from "./byte-reader.ts";

const HEADER_BYTES = 4;
export const MAX_PAYLOAD_BYTES = 65_516;
export const FLUSH = Buffer.from("0000");
export const DELIMITER = Buffer.from("0001");
export const BAND = { data: 1, progress: 2, error: 3 } as const;

export function pktLine(payload: string | Uint8Array): Buffer {
  const bytes = Buffer.from(payload);
  if (bytes.length > MAX_PAYLOAD_BYTES) throw new FormatError("a line is too long for git's protocol");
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

export class TooLongError extends FormatError {}

export class PktReader extends ByteReader {
  /** The payloads up to the next flush, which must come. */
  async *packets(): AsyncGenerator<Buffer> {
    for (let next = this.#next(); next !== "flush"; next = this.#next()) {
      if (typeof next === "number") await this.peek(next);
      else yield next;
    }
  }

  /** The same as text, without line feeds. It waits only for the network, as there may be a line for every ref. */
  async section(maxBytes: number): Promise<string[]> {
    const lines: string[] = [];
    let bytes = 0;
    for (let next = this.#next(); next !== "flush"; next = this.#next()) {
      if (typeof next === "number") await this.peek(next);
      else {
        bytes += HEADER_BYTES + next.length;
        if (bytes > maxBytes) throw new TooLongError(`its lines are over ${maxBytes} bytes long in all`);
        lines.push(next.toString().replace(/\n$/, ""));
      }
    }
    return lines;
  }

  /** The data band, up to the next flush. Plain lines before it, such as acknowledgements, are passed over. */
  async *data(onProgress: (text: string) => void = () => {}): AsyncGenerator<Buffer> {
    for await (const packet of this.packets()) {
      const content = packet.subarray(1);
      if (packet[0] === BAND.data) yield content;
      else if (packet[0] === BAND.progress) onProgress(content.toString());
      else if (packet[0] === BAND.error) throw new FormatError(content.toString());
    }
  }

  /** Takes the next packet, or says how many bytes that needs. */
  #next(): Buffer | "flush" | number {
    const { held } = this;
    if (held.length < HEADER_BYTES) return HEADER_BYTES;
    const header = held.toString("latin1", 0, HEADER_BYTES);
    if (header === "0000") {
      this.skip(HEADER_BYTES);
      return "flush";
    }
    const end = /^[0-9a-f]{4}$/i.test(header) ? Number.parseInt(header, 16) : 0;
    if (end < HEADER_BYTES || end > HEADER_BYTES + MAX_PAYLOAD_BYTES)
      throw new FormatError("it is not in git's protocol");
    if (held.length < end) return end;
    this.skip(end);
    const payload = held.subarray(HEADER_BYTES, end);
    if (payload.toString("latin1", 0, 4) === "ERR ") throw new FormatError(payload.subarray(4).toString());
    return payload;
  }
}
