import { EffectRefusal } from "../../connectors/connector.ts";
import { chunkBlob, type Payload } from "../../decide/core/operation.ts";
import { keepChunk } from "../../decide/core/stages.ts";
import { reason } from "../../protocol/reasons.ts";
import type { Sequencer } from "../../store/types.ts";

const CHUNK_BYTES = 1024 * 1024;

/** Puts a payload in the ledger, where any broker finds it after any restart. */
export async function storePayload(ledger: Sequencer, source: AsyncIterable<Uint8Array>): Promise<Payload> {
  const payload = { id: crypto.randomUUID(), chunks: 0, bytes: 0 };
  let pieces: Uint8Array[] = [];
  let pending = 0;
  async function flush(): Promise<void> {
    await ledger.submit(keepChunk, { id: payload.id, index: payload.chunks++, bytes: Buffer.concat(pieces) });
    payload.bytes += pending;
    pieces = [];
    pending = 0;
  }
  for await (const piece of source) {
    pieces.push(piece);
    pending += piece.length;
    if (pending >= CHUNK_BYTES) await flush();
  }
  if (pending > 0 || payload.chunks === 0) await flush();
  return payload;
}

export async function* readPayload(ledger: Sequencer, { id, chunks }: Payload): AsyncGenerator<Uint8Array> {
  for (let index = 0; index < chunks; index++) {
    const chunk = await ledger.blob(chunkBlob(id, index));
    if (!chunk)
      throw new EffectRefusal(reason("proposal_changed", "the staged proposal is no longer in the ledger"));
    yield chunk;
  }
}
