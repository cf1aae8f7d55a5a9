// A thread's work on one block of an exported chain.
import { hash } from "node:crypto";
import sodium from "sodium-native";
import { type LinkTerms, type ReadReceipt, readReceipt } from "../ledger/verify-link.ts";
import { type Span, verifySpan } from "../ledger/verify-span.ts";
import { fromBase64url } from "./crypto.ts";
import type { LineBlock } from "./lines.ts";
import { ReceiptScanner } from "./receipt-bytes.ts";
import { sodiumCrypto } from "./sodium.ts";

const LINE_FEED = 0x0a;

export function verifyBlock(block: LineBlock, terms: LinkTerms): Span | undefined {
  return verifySpan(receiptsIn(block), terms);
}

function* receiptsIn({ firstLine, bytes: view }: LineBlock): Generator<[line: number, read: ReadReceipt]> {
  const bytes = Buffer.from(view.buffer, view.byteOffset, view.length);
  const scanner = new ReceiptScanner(bytes);
  const keys = new Map<string, Buffer>();
  function bytesOf(key: string): Buffer {
    const decoded = keys.get(key) ?? fromBase64url(key);
    keys.set(key, decoded);
    return decoded;
  }
  for (let start = 0, line = firstLine; start < bytes.length; line++) {
    const found = bytes.indexOf(LINE_FEED, start);
    const end = found < 0 ? bytes.length : found;
    const scanned = scanner.scan(start, end);
    if (scanned) {
      const digest = hash("sha256", scanned.canonical);
      const signed = scanned.cutSignature();
      const isSignedBy = (key: string, sig: string) =>
        sodium.crypto_sign_verify_detached(fromBase64url(sig), signed, bytesOf(key));
      yield [line, { members: scanned.members, digest, isSignedBy }];
    } else {
      const text = bytes.toString("utf8", start, end).trim();
      if (text !== "") yield [line, readReceipt(text, sodiumCrypto)];
    }
    start = end + 1;
  }
}
