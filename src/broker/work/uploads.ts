import { createHash, randomUUID } from "node:crypto";
import type { ReceivedFile } from "../../decide/core/files.ts";
import { discardUpload, keepPiece } from "../../decide/core/files.ts";
import { inOwnTurn } from "../../node/give-way.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Broker } from "../context.ts";
import { limitsOf } from "../home/settings.ts";

/** Small enough to commit in a few milliseconds. */
export const PIECE_BYTES = 384 * 1024;
const MAX_FILES = 100;

export interface FileWriter {
  write(bytes: Buffer): Promise<void>;
  /** Gives the file's digest. */
  end(): Promise<string>;
}

export const filesTooLarge = (limit: number) =>
  new WaybillError(
    "request_too_large",
    `the files are over the limit of ${limit} bytes (limits.attachment_bytes)`,
  );

/** The files of one request, which go into the ledger as they arrive, so that none is ever in memory whole. */
export class Uploads {
  readonly limit: number;
  /** By digest. */
  readonly received = new Map<string, ReceivedFile>();
  readonly #broker: Broker;
  readonly #begun = new Set<string>();
  #files = 0;
  #bytes = 0;
  #bytesInMemory = 0;

  constructor(broker: Broker) {
    this.#broker = broker;
    this.limit = limitsOf(broker.home.settings).attachmentBytes;
  }

  begin(): FileWriter {
    if (++this.#files > MAX_FILES)
      throw new WaybillError("request_malformed", `files: a request has at most ${MAX_FILES}`);
    const hash = createHash("sha256");
    const upload = { id: randomUUID(), chunks: 0 };
    let pending: Buffer[] = [];
    let bytes = 0;
    const pendingBytes = () => bytes - upload.chunks * PIECE_BYTES;
    const flush = async () => {
      const all = Buffer.concat(pending);
      pending = [all.subarray(PIECE_BYTES)];
      const piece = { id: upload.id, index: upload.chunks++, bytes: all.subarray(0, PIECE_BYTES) };
      this.#begun.add(upload.id);
      await inOwnTurn(() => this.#broker.ledger.submit(keepPiece, piece));
    };
    return {
      write: async (more) => {
        this.#bytes += more.length;
        if (this.#bytes > this.limit) throw filesTooLarge(this.limit);
        hash.update(more);
        bytes += more.length;
        pending.push(more);
        while (pendingBytes() >= PIECE_BYTES) await flush();
      },
      end: async () => {
        const staysInMemory = this.#bytesInMemory + bytes < PIECE_BYTES;
        if (staysInMemory) this.#bytesInMemory += bytes;
        else if (pendingBytes() > 0) await flush();
        const sha256 = hash.digest("hex");
        this.received.set(sha256, {
          sha256,
          bytes,
          content: staysInMemory ? Buffer.concat(pending) : upload,
        });
        return sha256;
      },
    };
  }

  /** Drops whatever no decision has kept. What cannot be dropped now expires. */
  async close(): Promise<void> {
    for (const id of this.#begun)
      await inOwnTurn(() => this.#broker.ledger.submit(discardUpload, id)).catch(() => {});
  }
}

export async function withUploads<T>(broker: Broker, work: (uploads: Uploads) => Promise<T>): Promise<T> {
  const uploads = new Uploads(broker);
  try {
    return await work(uploads);
  } finally {
    await uploads.close();
  }
}
