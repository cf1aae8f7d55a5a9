import { canonical } from "../protocol/canonical.ts";
import type { Crypto, Signer } from "../protocol/crypto.ts";
import { signedText } from "../protocol/signatures.ts";
import { formatTime } from "../protocol/time.ts";
import { merged } from "../protocol/values.ts";
import type { ReceiptBody } from "./receipt.ts";

/** The end of a chain. An empty one has seq 0 and no digest. */
export interface Head {
  seq: number;
  digest: string | null;
}

export const EMPTY_HEAD: Head = { seq: 0, digest: null };

/** A receipt as it is stored and exported: one line of canonical JSON, whose digest the next one names. */
export interface SealedReceipt {
  seq: number;
  digest: string;
  line: string;
}

export function seal(
  body: ReceiptBody,
  head: Head,
  now: number,
  signer: Signer,
  crypto: Crypto,
): SealedReceipt {
  const seq = head.seq + 1;
  const envelope = {
    v: 1,
    seq,
    prev: head.digest,
    broker: signer.agent,
    kid: signer.kid,
    time: formatTime(now),
  };
  const unsigned = merged(body, envelope);
  const sig = signer.sign(signedText("receipt", canonical(unsigned)));
  const line = canonical(merged(unsigned, { sig }));
  return { seq, digest: crypto.sha256(line), line };
}
