import type { Trust } from "../ledger/trust.ts";
import { type ExtractVerification, ExtractVerifier } from "../ledger/verify-extract.ts";
import { builtinCrypto } from "./crypto.ts";
import { LineError, type LineSource, readLines } from "./lines.ts";

/** Verifies the extract of the operation with this key. A fault in it is a result; it throws only if it cannot run. */
export async function verifyExtract(
  source: LineSource,
  trust: Trust,
  key: string,
): Promise<ExtractVerification> {
  const verifier = new ExtractVerifier(key, trust, builtinCrypto);
  try {
    for await (const lines of readLines(source, "the receipts")) {
      if (!lines.every(({ text, number }) => verifier.add(text, number))) break;
    }
  } catch (error) {
    if (!(error instanceof LineError)) throw error;
    verifier.addUnreadable(error.fault, error.line);
  }
  return verifier.finish();
}
