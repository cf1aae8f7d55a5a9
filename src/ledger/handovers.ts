import * as z from "zod/mini";
import { canonical } from "../protocol/canonical.ts";
import type { Crypto } from "../protocol/crypto.ts";
import { isSignedBy, signedText } from "../protocol/signatures.ts";
import { type ChainKey, chainKeySchema } from "./trust.ts";

const handoverSchema = z.looseObject({ sig: z.string(), next_key: z.unknown() });

function keyNamedBy(key: ChainKey, receipt: unknown, crypto: Crypto): ChainKey | undefined {
  const handover = handoverSchema.safeParse(receipt).data;
  if (!handover) return undefined;
  const { sig, ...unsigned } = handover;
  return isSignedBy(key, signedText("receipt", canonical(unsigned)), sig, crypto)
    ? chainKeySchema.safeParse(handover.next_key).data
    : undefined;
}

/** A key, and each that it handed over to, directly or not. The receipts may be of several forks, or junk. */
export function withSuccessors(key: ChainKey, handovers: readonly unknown[], crypto: Crypto): ChainKey[] {
  const keys = [key];
  for (const known of keys) {
    for (const receipt of handovers) {
      const next = keyNamedBy(known, receipt, crypto);
      if (next && !keys.some(({ publicKey }) => publicKey === next.publicKey)) keys.push(next);
    }
  }
  return keys;
}
