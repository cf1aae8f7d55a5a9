// Content that an agent sends ahead of its proposal is an upload like any other, and expires as they do.
import { rule } from "./draft.ts";
import { dropUpload, keepUploadChunk } from "./stages.ts";

/** Chunks come in order, perhaps from two senders of the same content. False once the upload has been dropped. */
export const keepChunkAhead = rule((draft, chunk: { id: string; index: number; bytes: Uint8Array }) => {
  const held = draft.get("upload", chunk.id)?.chunks ?? 0;
  if (chunk.index > held) return false;
  keepUploadChunk(draft, chunk);
  const upload = draft.get("upload", chunk.id);
  if (upload && upload.chunks < held) draft.put("upload", chunk.id, { ...upload, chunks: held });
  return true;
});

export const dropAhead = rule((draft, { id }: { id: string }) => dropUpload(draft, id));
