// Walks a pack (gitformat-pack) without resolving its deltas, to learn what it would expand to before git does it.
import { createInflate, type Inflate, inflateSync } from "node:zlib";
import { giveWay } from "../../../node/give-way.ts";
import { type ByteReader, FormatError } from "../byte-reader.ts";

const OFFSET_DELTA = 6;
const ID_DELTA = 7;
const ID_BYTES = 20;
const SMALL_BYTES = 2 ** 16;

export interface PackEntry {
  isDelta: boolean;
  /** Of the object, with its delta applied. */
  size: number;
  /** The first bytes of the object or the delta. */
  start: Buffer;
}

/** `onInflate` hears of each entry's stated size before anything is inflated. */
export async function* packEntries(
  pack: ByteReader,
  onInflate: (bytes: number) => void = () => {},
): AsyncGenerator<PackEntry> {
  const header = await pack.take(12);
  if (header.toString("latin1", 0, 4) !== "PACK") throw new FormatError("it is not a pack");
  for (let left = header.readUInt32BE(8); left > 0; left--) {
    await giveWay();
    // The checksum alone is this long, so a whole pack always has as much left.
    const bytes = await pack.peek(ID_BYTES);
    const first = bytes.readUInt8(0);
    const type = (first >> 4) & 7;
    const high = first & 0x80 ? readNumber(bytes, 1) : { value: 0, end: 1 };
    const stated = high.value * 16 + (first & 15);
    await pack.take(
      type === OFFSET_DELTA ? readNumber(bytes, high.end).end : high.end + (type === ID_DELTA ? ID_BYTES : 0),
    );
    onInflate(stated);
    const start =
      (stated < SMALL_BYTES && (await inflateAtOnce(pack))) || (await inflateInPieces(pack, stated));
    const isDelta = type === OFFSET_DELTA || type === ID_DELTA;
    // A delta opens with the size of its base, then that of its result.
    yield { isDelta, start, size: isDelta ? readNumber(start, readNumber(start, 0).end).value : stated };
  }
  await pack.take(ID_BYTES);
  if (!(await pack.isAtEnd())) throw new FormatError("more follows the end of the pack");
}

/** Seven bits a byte, lowest first; the top bit says that another follows. */
function readNumber(bytes: Buffer, offset: number): { value: number; end: number } {
  let value = 0;
  for (const [index, byte] of bytes.subarray(offset, offset + 8).entries()) {
    value += (byte & 0x7f) * 128 ** index;
    if (byte < 0x80) return { value, end: offset + index + 1 };
  }
  throw new FormatError("an object's size is malformed");
}

/** Undefined unless the whole entry has arrived. */
async function inflateAtOnce(pack: ByteReader): Promise<Buffer | undefined> {
  const arrived = await pack.peek(1);
  try {
    const options = { info: true, maxOutputLength: SMALL_BYTES, chunkSize: 1024 };
    const { buffer, engine } = inflateSync(arrived, options) as unknown as {
      buffer: Buffer;
      engine: Inflate;
    };
    pack.skip(engine.bytesWritten);
    return buffer;
  } catch {
    return undefined;
  }
}

async function inflateInPieces(pack: ByteReader, stated: number): Promise<Buffer> {
  let start = Buffer.alloc(0);
  let inflated = 0;
  let fail: (error: Error) => void = () => {};
  const inflater = createInflate({ chunkSize: SMALL_BYTES })
    .on("error", (error) => fail(new FormatError(`an object is damaged: ${error.message}`)))
    .on("data", (chunk: Buffer) => {
      if (inflated < 1024) start = Buffer.concat([start, chunk.subarray(0, 1024)]);
      inflated += chunk.length;
      if (inflated > stated) inflater.destroy(new Error("it is larger than it says"));
    });
  try {
    for (;;) {
      const chunk = await pack.peek(1);
      const before = inflater.bytesWritten;
      await new Promise<void>((resolve, reject) => {
        fail = reject;
        inflater.write(chunk, (error) =>
          error ? reject(new FormatError("an object is damaged")) : resolve(),
        );
      });
      const used = inflater.bytesWritten - before;
      pack.skip(used);
      // Zlib leaves input unread only when its stream has ended.
      if (used < chunk.length) return start;
    }
  } finally {
    inflater.destroy();
  }
}
