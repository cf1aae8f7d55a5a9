import { randomUUID } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ReceivedFile } from "../../decide/core/files.ts";
import { chunkBlob, fileBlob, resultBlob } from "../../decide/core/operation.ts";
import { inOwnTurn } from "../../node/give-way.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Broker, Request } from "../context.ts";
import { limitsOf } from "../home/settings.ts";
import { filesTooLarge, PIECE_BYTES } from "./uploads.ts";

export type NamedFile = ReceivedFile & { path: string };

/** A request's files, held to the limit. One that was received as it arrived has its digest in place of its base64. */
export function readAttachments(
  { broker, received }: Request,
  files: readonly { path: string; base64: string }[] = [],
): NamedFile[] {
  if (files.length === 0) return [];
  function decoded(base64: string): ReceivedFile {
    const content = Buffer.from(base64, "base64");
    return { content, bytes: content.length, sha256: broker.crypto.sha256(content) };
  }
  const attachments = files.map(({ path, base64 }) => ({
    path,
    ...(received?.get(base64) ?? decoded(base64)),
  }));
  const { attachmentBytes } = limitsOf(broker.home.settings);
  if (attachments.reduce((sum, { bytes }) => sum + bytes, 0) > attachmentBytes)
    throw filesTooLarge(attachmentBytes);
  const repeated = attachments.find(
    ({ path }, index) => attachments.findIndex((other) => other.path === path) !== index,
  );
  if (repeated) throw new WaybillError("request_malformed", `two files are called ${repeated.path}`);
  return attachments;
}

/** A file that was handed in for this key, or attached to a handoff, a piece at a time. */
export async function* readStoredFile(
  { ledger }: Broker,
  key: string,
  sha256: string,
): AsyncGenerator<Uint8Array> {
  async function blob(name: string): Promise<Uint8Array> {
    const bytes = await ledger.blob(name);
    if (bytes) return bytes;
    throw new WaybillError("not_found", "the file is no longer in the ledger");
  }
  const [result, attached] = [resultBlob(key, sha256), fileBlob(sha256)];
  const pieces = (await ledger.get("pieces", result)) ?? (await ledger.get("pieces", attached));
  if (pieces) {
    for (let index = 0; index < pieces.chunks; index++)
      yield await inOwnTurn(() => blob(chunkBlob(pieces.id, index)));
    return;
  }
  // Earlier versions stored even a large file as one blob, which must not stay in memory for a slow reader.
  yield* await inOwnTurn(async () => {
    const whole = (await ledger.blob(result)) ?? (await blob(attached));
    return whole.length > PIECE_BYTES ? spooled(whole) : [whole];
  });
}

/** The same bytes from a file that has no name, and so is gone once the stream closes. */
async function spooled(bytes: Uint8Array): Promise<AsyncIterable<Uint8Array>> {
  const path = join(tmpdir(), `waybill-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  try {
    await rm(path);
    await file.writeFile(bytes);
  } catch (error) {
    await file.close();
    throw error;
  }
  return file.createReadStream({ start: 0 });
}
