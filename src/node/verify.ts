import { availableParallelism } from "node:os";
import type { Trust } from "../ledger/trust.ts";
import { ChainVerifier, type Checkpoints, type Verification } from "../ledger/verify.ts";
import type { Span } from "../ledger/verify-span.ts";
import { builtinCrypto } from "./crypto.ts";
import { type LineBlock, LineError, type LineSource, linesOf, readBlocks } from "./lines.ts";
import { VerifyPool } from "./verify-pool.ts";

/** Verifying this much takes about as long as starting threads and loading sodium. */
const BYTES_BEFORE_THREADS = 400_000;
/** More than that, so a large file goes to the threads from its start. Each block also costs the main thread time. */
const READ_BYTES = 2 ** 19;
/** Enough to keep every thread busy while an earlier block is awaited. */
const BYTES_AHEAD_PER_THREAD = 2 ** 21;
const MAX_DEFAULT_THREADS = 4;

export interface VerifyOptions extends Checkpoints {
  /** Worker threads for a big file: one a core by default, up to four. With 0, none is started. */
  threads?: number | undefined;
  /** Told now and then how many receipts have been followed. */
  onProgress?: ((receipts: number) => void) | undefined;
}

/** Verifies an exported chain of any length. A fault in the chain is a result; it throws only if it cannot run. */
export async function verifyReceipts(
  source: LineSource,
  trust: Trust,
  options: VerifyOptions = {},
): Promise<Verification> {
  const { threads = Math.min(availableParallelism(), MAX_DEFAULT_THREADS), onProgress } = options;
  const verifier = new ChainVerifier(trust, builtinCrypto, options);
  try {
    const blocks = readBlocks(source, "the receipts", READ_BYTES);
    for await (const { block, span } of verifyAhead(blocks, verifier, threads)) {
      const holds =
        (span && verifier.addSpan(span)) ||
        linesOf(block).every(({ text, number }) => verifier.add(text, number));
      if (!holds) break;
      onProgress?.(verifier.head.seq);
    }
  } catch (error) {
    if (!(error instanceof LineError)) throw error;
    verifier.addUnreadable(error.fault, error.line);
  }
  return verifier.finish();
}

interface Prepared {
  block: LineBlock;
  span?: Span | undefined;
}

/** The blocks in order, each with what a thread made of it. */
async function* verifyAhead(
  blocks: AsyncIterable<LineBlock>,
  verifier: ChainVerifier,
  threads: number,
): AsyncGenerator<Prepared> {
  const pool = new VerifyPool(threads);
  const ahead: Promise<Prepared>[] = [];
  let bytesRead = 0;
  let bytesAhead = 0;
  async function* drainTo(limit: number): AsyncGenerator<Prepared> {
    while (bytesAhead > limit) {
      const prepared = await ahead.shift();
      if (!prepared) return;
      bytesAhead -= prepared.block.bytes.length;
      yield prepared;
    }
  }
  try {
    for await (const block of blocks) {
      bytesRead += block.bytes.length;
      if (threads < 1 || bytesRead <= BYTES_BEFORE_THREADS) yield { block };
      else {
        ahead.push(pool.verify({ block, terms: verifier.terms }).then((span) => ({ block, span })));
        bytesAhead += block.bytes.length;
        yield* drainTo(threads * BYTES_AHEAD_PER_THREAD);
      }
    }
    yield* drainTo(0);
  } catch (error) {
    // A fault in the lines before an unreadable one comes first.
    yield* drainTo(0);
    throw error;
  } finally {
    await pool.close();
  }
}
