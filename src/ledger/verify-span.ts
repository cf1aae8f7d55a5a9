import { JsonError } from "../protocol/json.ts";
import type { Head } from "./chain.ts";
import { BEFORE_ALL_TIME, ChainFault, judgeLink, type LinkTerms, type ReadReceipt } from "./verify-link.ts";

/** A run of receipts that holds, provided that the chain before it ends at `after`. */
export interface Span {
  after: Head;
  head: Head;
  /** How many had been made when it was verified. */
  handovers: number;
  signatures: number;
  lastLine: number;
  /** Of its first receipt and its last. */
  firstTime: number;
  lastTime: number;
}

/**
 * Verifies lines away from their chain, so that many runs can be verified at once. It gives undefined for a run
 * that holds a fault or a handover; only the `ChainVerifier` judges those.
 */
export function verifySpan(
  receipts: Iterable<[line: number, read: ReadReceipt]>,
  terms: LinkTerms,
): Span | undefined {
  let span: Span | undefined;
  try {
    for (const [line, read] of receipts) {
      span ??= emptySpanBefore(read, terms);
      if (!span) return undefined;
      const link = judgeLink(read, span.head, span.lastTime, terms);
      if (link.nextKey) return undefined;
      if (span.head === span.after) span.firstTime = link.time;
      span.lastTime = link.time;
      span.head = link.head;
      span.signatures += Number(link.isSignatureChecked);
      span.lastLine = line;
    }
    return span;
  } catch (error) {
    if (error instanceof ChainFault || error instanceof JsonError) return undefined;
    throw error;
  }
}

function emptySpanBefore({ members: { seq, prev } }: ReadReceipt, terms: LinkTerms): Span | undefined {
  if (typeof seq !== "number" || (typeof prev !== "string" && prev !== null)) return undefined;
  const after = { seq: seq - 1, digest: prev };
  return {
    after,
    head: after,
    handovers: terms.retired.length,
    signatures: 0,
    lastLine: 0,
    firstTime: BEFORE_ALL_TIME,
    lastTime: BEFORE_ALL_TIME,
  };
}
