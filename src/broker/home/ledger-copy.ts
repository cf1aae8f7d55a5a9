import { existsSync } from "node:fs";
import { importClaims } from "../../decide/admin/import-claims.ts";
import type { Head } from "../../ledger/chain.ts";
import { readTrust } from "../../ledger/trust.ts";
import { ChainVerifier } from "../../ledger/verify.ts";
import { readJson } from "../../node/files.ts";
import { sodiumCrypto } from "../../node/sodium.ts";
import { canonical } from "../../protocol/canonical.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { type CopyOptions, copyLedger } from "../../store/copy.ts";
import { readClaims } from "../../store/json-file.ts";
import { isDatabaseUrl } from "../../store/location.ts";
import { openSequencer } from "../../store/open.ts";
import { Keyring } from "../identity/keyring.ts";
import { type Home, keptDatabaseUrl, TRUST_FILE } from "./home.ts";

export type Progress = NonNullable<CopyOptions["onProgress"]>;

/** Checks every link and signature on the way, and copies nothing unless the whole chain holds. */
export function copyVerified(
  trustFile: string,
  from: string,
  to: string,
  options: Pick<CopyOptions, "move" | "onProgress">,
): Promise<Head> {
  const verifier = new ChainVerifier(readTrust(readJson(trustFile, "the broker's public key")), sodiumCrypto);
  const broken = (fault: string) =>
    new WaybillError("chain_broken", `nothing was copied, since the chain is broken: ${fault}`);
  function assertWhole(head?: Head): void {
    const { problem } = verifier.finish();
    if (problem) throw broken(`receipt ${problem.seq}: ${problem.message}`);
    if (head?.digest !== verifier.head.digest)
      throw broken(`it ends at receipt ${verifier.head.seq}, before its head`);
  }
  return copyLedger(from, to, {
    ...options,
    onReceipt: (line) => verifier.add(line) || assertWhole(),
    onHead: assertWhole,
  });
}

/** Moves a home's ledger to an empty database, and points the home at it. */
export async function moveLedger(home: Home, to: string, onProgress?: Progress): Promise<Head> {
  if (!isDatabaseUrl(to)) throw new WaybillError("bad_option", "a home's ledger moves to a postgres:// URL");
  const head = await copyVerified(home.path(TRUST_FILE), home.ledgerLocation, to, { move: true, onProgress });
  home.save({ ...home.settings, database: keptDatabaseUrl(to) });
  return head;
}

/** Makes a JSON ledger's keys known to a broker, so that work done under them is not done again. */
export async function importJsonLedger(
  file: string,
  home: Home,
): Promise<{ imported: number; receipt: number | undefined }> {
  if (!existsSync(file)) throw new WaybillError("file_unreadable", `there is no ledger at ${file}`);
  const claims = [...readClaims(file)];
  const ledger = await openSequencer(home.ledgerLocation, {
    sealing: new Keyring(home, sodiumCrypto),
    create: false,
  });
  try {
    const needs = claims.map(([key]) => ["claim", key] as const);
    return await ledger.submit(
      importClaims,
      { claims, sha256: sodiumCrypto.sha256(canonical(claims)) },
      needs,
    );
  } finally {
    await ledger.close();
  }
}
