// A small file is one blob. A large one goes into the ledger in pieces, ahead of the decision that keeps it.
import { WaybillError } from "../../protocol/errors.ts";
import { type Draft, rule } from "./draft.ts";
import type { Records } from "./records.ts";
import { dropChunks, dropUpload, keepUploadChunk } from "./stages.ts";

/** A file's bytes, or the upload that holds them. */
export type FileContent = Uint8Array | Records["pieces"];

/** A file that was taken in as it arrived. */
export interface ReceivedFile {
  sha256: string;
  bytes: number;
  content: FileContent;
}

/** An upload that has expired has lost its pieces, and the rest must not pass for the file. */
function assertWhole(draft: Draft, { id, chunks }: Records["pieces"]): void {
  if ((draft.get("upload", id)?.chunks ?? 0) !== chunks)
    throw new WaybillError("overloaded", "the upload took too long and was dropped; send it again");
}

export const keepPiece = rule((draft, piece: { id: string; index: number; bytes: Uint8Array }) => {
  assertWhole(draft, { id: piece.id, chunks: piece.index });
  keepUploadChunk(draft, piece);
});

/** Leaves alone an upload that a decision has kept. */
export const discardUpload = rule((draft, id: string) => dropUpload(draft, id));

export function keepFile(draft: Draft, blob: string, content: FileContent): void {
  if (draft.get("pieces", blob)) return;
  if (content instanceof Uint8Array) {
    draft.putBlob(blob, content);
    return;
  }
  assertWhole(draft, content);
  draft.put("upload", content.id, null);
  draft.put("pieces", blob, content);
}

export function dropFile(draft: Draft, blob: string): void {
  const pieces = draft.get("pieces", blob);
  if (pieces) {
    dropChunks(draft, pieces);
    draft.put("pieces", blob, null);
  }
  draft.putBlob(blob, null);
}
