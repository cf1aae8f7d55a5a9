import type { Crypto } from "../protocol/crypto.ts";
import { JsonError } from "../protocol/json.ts";
import type { Head } from "./chain.ts";
import { readReceiptLine } from "./verify-line.ts";
import { BEFORE_ALL_TIME, ChainFault, type LinkTerms, verifyLink } from "./verify-link.ts";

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
  lines: readonly { number: number; text: string }[],
  terms: LinkTerms,
  crypto: Crypto,
): Span | undefined {
  try {
    const { seq, prev } = readReceiptLine(lines[0]?.text ?? "").receipt;
    if (typeof seq !== "number" || typeof prev !== "string") return undefined;
    const after = { seq: seq - 1, digest: prev };
    const span: Span = {
      after,
      head: after,
      handovers: terms.retired.length,
      signatures: 0,
      lastLine: 0,
      firstTime: BEFORE_ALL_TIME,
      lastTime: BEFORE_ALL_TIME,
    };
    for (const { number, text } of lines) {
      const link = verifyLink(text, span.head, span.lastTime, terms, crypto);
      if (link.nextKey) return undefined;
      if (span.head === after) span.firstTime = link.time;
      span.lastTime = link.time;
      span.head = link.head;
      span.signatures += Number(link.isSignatureChecked);
      span.lastLine = number;
    }
    return span;
  } catch (error) {
    if (error instanceof ChainFault || error instanceof JsonError) return undefined;
    throw error;
  }
}
