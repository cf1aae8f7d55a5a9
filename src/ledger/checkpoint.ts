import { canonical } from "../protocol/canonical.ts";
import type { Signer } from "../protocol/crypto.ts";
import { signedText } from "../protocol/signatures.ts";
import { formatTime } from "../protocol/time.ts";

/** The broker's word that its chain had this head. Kept elsewhere, it shows whether the tail was cut. */
export interface Checkpoint {
  v: 1;
  broker: string;
  kid: string;
  seq: number;
  digest: string;
  time: string;
  sig: string;
}

export function signCheckpoint(
  head: { seq: number; digest: string },
  now: number,
  signer: Signer,
): Checkpoint {
  const unsigned = {
    v: 1,
    broker: signer.agent,
    kid: signer.kid,
    seq: head.seq,
    digest: head.digest,
    time: formatTime(now),
  } as const;
  return { ...unsigned, sig: signer.sign(signedText("checkpoint", canonical(unsigned))) };
}
