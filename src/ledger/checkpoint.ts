import * as z from "zod/mini";
import { canonical } from "../protocol/canonical.ts";
import { BASE64URL_64_BYTES, type Crypto, type Signer } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import type { PublicKey } from "../protocol/registry.ts";
import { sha256Schema } from "../protocol/scalars.ts";
import { parseWith } from "../protocol/schema.ts";
import { isSignedBy, signedText } from "../protocol/signatures.ts";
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

const checkpointSchema = z.strictObject({
  v: z.literal(1),
  broker: z.string(),
  kid: z.string(),
  seq: z.int().check(z.positive()),
  digest: sha256Schema,
  time: z.string(),
  sig: z.string().check(z.regex(BASE64URL_64_BYTES, "expected 64 bytes as unpadded base64url")),
});

/** Checks the shape only: which key must have signed it depends on the chain. Throws `checkpoint_malformed`. */
export function readCheckpoint(value: unknown, what = "the checkpoint"): Checkpoint {
  const malformed = (fault: string) =>
    new WaybillError("checkpoint_malformed", `${what} is malformed: ${fault}`);
  return parseWith(checkpointSchema, value, malformed);
}

export function isCheckpointSignedBy(key: PublicKey, checkpoint: Checkpoint, crypto: Crypto): boolean {
  const { sig, ...unsigned } = checkpoint;
  return (
    key.kid === checkpoint.kid && isSignedBy(key, signedText("checkpoint", canonical(unsigned)), sig, crypto)
  );
}
