import type { Head } from "../ledger/chain.ts";
import type { Receipt } from "../ledger/receipt.ts";
import { canonical } from "../protocol/canonical.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import { isSignedBy, signedText } from "../protocol/signatures.ts";
import { isObject } from "../protocol/values.ts";
import type { Sealing } from "./types.ts";

/** A head that this process wrote or has verified, and the key that signs after it. */
export interface KnownHead extends Head {
  kid: string;
}

const broken = (fault: string) =>
  new WaybillError(
    "chain_broken",
    `the chain will not be extended: ${fault}. Verify an export of it, and restore from a backup`,
  );

function readReceipt(line: string): Receipt | undefined {
  try {
    const value = parseJson(line);
    return isObject(value) && typeof value.kid === "string" ? (value as Receipt) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * An honest receipt on top of a forged one would vouch for it. Each receipt signs the link to the one before,
 * so a good signature on the last shows that no earlier one was edited and relinked.
 */
export function checkHead(
  head: Head,
  last: { line: string } | undefined,
  sealing: Sealing,
  known: Head | undefined,
): KnownHead {
  const { seq, digest } = head;
  if (known && seq <= known.seq) throw broken(`it has been cut or rewritten since receipt ${known.seq}`);
  if (seq === 0 && !last) return { seq, digest, kid: sealing.firstKid };
  const receipt = last && sealing.crypto.sha256(last.line) === digest ? readReceipt(last.line) : undefined;
  if (receipt?.seq !== seq) throw broken(`its last receipt is not the one that its head, ${seq}, names`);
  const { sig, ...unsigned } = receipt;
  const key = {
    kid: receipt.kid,
    alg: "Ed25519",
    publicKey: sealing.signerFor(receipt.kid).publicKey,
  } as const;
  if (!isSignedBy(key, signedText("receipt", canonical(unsigned)), sig, sealing.crypto)) {
    throw broken(`receipt ${seq} does not carry this broker's signature`);
  }
  return { seq, digest, kid: receipt.next_key?.kid ?? receipt.kid };
}
