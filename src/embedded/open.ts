// The library's two entry points. Only here is sodium the default, so that the command never loads it.

import { checkSource } from "../checker/check.ts";
import type { PacketSource } from "../checker/read.ts";
import type { Verdict } from "../checker/verdict.ts";
import { type CheckOptions, contextFor } from "../node/check.ts";
import type { CryptoSuite, PrivateKey } from "../node/crypto.ts";
import { sodiumCrypto } from "../node/sodium.ts";
import type { Crypto, Signer } from "../protocol/crypto.ts";
import { WaybillError } from "../protocol/errors.ts";
import { isJsonLedger } from "../store/location.ts";
import { openSequencer } from "../store/open.ts";
import type { Sealing } from "../store/types.ts";
import { Ledger } from "./ledger.ts";

export interface StandaloneCheckOptions extends CheckOptions {
  /** A Date or epoch milliseconds. */
  now?: Date | number | undefined;
  crypto?: Crypto | undefined;
}

/** Every check but the one that needs a ledger. Whatever the packet and registry hold, it gives a verdict. */
export function check(packet: PacketSource, options: StandaloneCheckOptions = {}): Verdict {
  const now = Number(options.now ?? Date.now());
  return checkSource(packet, contextFor(options, options.crypto ?? sodiumCrypto, now));
}

export function signerFor(key: PrivateKey): Signer {
  return sodiumCrypto.signer(key);
}

export interface LedgerOptions {
  /** Signs a receipt for each decision. Without it the ledger holds claims only. */
  signingKey?: PrivateKey | undefined;
  /** How long a claim may stay open before its outcome counts as unknown. 24 by default. */
  reserveTtlHours?: number | undefined;
  /** Epoch milliseconds. */
  clock?: (() => number) | undefined;
  crypto?: CryptoSuite | undefined;
}

/** `location` is a `*.json` file, a `postgres://` URL or else an SQLite file. With none, the ledger is in memory. */
export async function openLedger(location?: string, options: LedgerOptions = {}): Promise<Ledger> {
  const { signingKey, reserveTtlHours, clock = Date.now, crypto = sodiumCrypto } = options;
  if (reserveTtlHours !== undefined && !(reserveTtlHours >= 0)) {
    throw new WaybillError("bad_argument", "reserveTtlHours must be a number of at least 0");
  }
  if (signingKey && location !== undefined && isJsonLedger(location)) {
    throw new WaybillError("bad_argument", "a JSON ledger keeps no receipts; use SQLite with a signing key");
  }
  const sequencer = await openSequencer(location, {
    clock,
    sealing: signingKey && sealingBy(signingKey, crypto),
  });
  return new Ledger(sequencer, { crypto, clock, reserveTtlHours });
}

function sealingBy(key: PrivateKey, crypto: CryptoSuite): Sealing {
  const signer = crypto.signer(key);
  return {
    crypto,
    firstKid: key.kid,
    signerFor(kid) {
      if (kid === key.kid) return signer;
      throw new WaybillError(
        "key_unknown",
        `this ledger's receipts are signed by key ${kid}, not ${key.kid}`,
      );
    },
  };
}
