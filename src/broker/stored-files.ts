import { fileBlob, resultBlob } from "../decide/operation.ts";
import type { LedgerReader } from "../store/types.ts";

/** The content of a file that was handed in for this key, or attached to a handoff. */
export async function storedFile(
  ledger: LedgerReader,
  key: string,
  sha256: string,
): Promise<Uint8Array | undefined> {
  return (await ledger.blob(resultBlob(key, sha256))) ?? ledger.blob(fileBlob(sha256));
}
