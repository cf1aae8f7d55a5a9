// A staged push keeps its large files in front of its pack: for each a mark, its digest, its size and its content.
import type { ByteReader } from "../byte-reader.ts";
import type { LfsObject } from "./pointer.ts";

/** A pack starts with "PACK". */
const MARK = Buffer.from("LFS1");
const DIGEST_BYTES = 32;
const HEADING_BYTES = MARK.length + DIGEST_BYTES + 8;

export function headingOf({ oid, size }: LfsObject): Buffer {
  const heading = Buffer.concat([MARK, Buffer.from(oid, "hex")], HEADING_BYTES);
  heading.writeBigUInt64BE(BigInt(size), MARK.length + DIGEST_BYTES);
  return heading;
}

/** Undefined where the pack begins. */
export async function nextHeading(payload: ByteReader): Promise<LfsObject | undefined> {
  if ((await payload.isAtEnd()) || (await payload.peek(1))[0] !== MARK[0]) return undefined;
  if (!(await payload.peek(MARK.length)).subarray(0, MARK.length).equals(MARK)) return undefined;
  const heading = (await payload.take(HEADING_BYTES)).subarray(MARK.length);
  return {
    oid: heading.toString("hex", 0, DIGEST_BYTES),
    size: Number(heading.readBigUInt64BE(DIGEST_BYTES)),
  };
}

/** The next `size` bytes, in pieces of at most `pieceBytes`. */
export async function* piecesOf(
  reader: ByteReader,
  size: number,
  pieceBytes: number,
): AsyncGenerator<Buffer> {
  for (let left = size; left > 0; left -= pieceBytes) yield await reader.take(Math.min(pieceBytes, left));
}
