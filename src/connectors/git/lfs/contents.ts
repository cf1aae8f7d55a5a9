// Reads files as a checkout would have them, so that the scan for secrets sees past a pointer.
import { messageOf } from "../../../protocol/errors.ts";
import { windowsOf } from "../../secrets/windows.ts";
import { ByteReader } from "../byte-reader.ts";
import { type Piece, readObjects } from "../inspect/blobs.ts";
import { refuse } from "../refusal.ts";
import type { Cargo } from "./cargo.ts";
import { piecesOf } from "./framing.ts";
import { type LfsObject, parsePointer, verified } from "./pointer.ts";
import type { ObjectReader, RemoteLfs } from "./types.ts";

export function readingPastPointers(lfs: RemoteLfs, cargo: Cargo): ObjectReader {
  async function* contentOf(object: LfsObject, index: number, pieceBytes: number): AsyncGenerator<Piece> {
    // Every new file has been found by now. An old version that the upstream has lost excuses no secret.
    if (!cargo.has(object) && (await lfs.store.present([object])).length === 0) return;
    const content = verified(
      cargo.has(object) ? cargo.read(object) : await lfs.store.download(object),
      object,
    );
    let left = object.size;
    try {
      for await (const bytes of piecesOf(new ByteReader(content), object.size, pieceBytes)) {
        const isBinary = left === object.size && !windowsOf("")(bytes, false);
        left -= bytes.length;
        yield { index, bytes, isLast: isBinary || left === 0 };
        if (isBinary) return;
      }
    } catch (error) {
      throw refuse("remote_unreachable", `cannot read the LFS object ${object.oid}: ${messageOf(error)}`);
    } finally {
      await content.return(undefined);
    }
  }

  return async function* (repository, ids, pieceBytes) {
    let previous = -1;
    for await (const piece of readObjects(repository, ids, pieceBytes)) {
      const pointer = piece.index === previous ? undefined : parsePointer(piece.bytes);
      previous = piece.index;
      if (pointer) yield* contentOf(pointer, piece.index, pieceBytes);
      else yield piece;
    }
  };
}
