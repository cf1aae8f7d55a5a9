import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { type CryptoSuite, generateKey } from "../../node/crypto.ts";
import { writeJson } from "../../node/files.ts";
import { isSealed, readKeyFile } from "../../node/key-file.ts";
import type { Signer } from "../../protocol/crypto.ts";
import { WaybillError } from "../../protocol/errors.ts";
import type { Sealing } from "../../store/types.ts";
import type { Home } from "../home/home.ts";

const FOLDER = "keys";

/** The broker's signing keys, a file each. The chain itself says which one is in force. */
export class Keyring implements Sealing {
  readonly crypto: CryptoSuite;
  readonly firstKid = "broker-1";
  readonly #home: Home;
  readonly #signers = new Map<string, Signer>();

  constructor(home: Home, crypto: CryptoSuite) {
    this.#home = home;
    this.crypto = crypto;
  }

  #fileOf(kid: string): string {
    return this.#home.path(FOLDER, `${encodeURIComponent(kid)}.json`);
  }

  assertPrivate(): void {
    for (const file of readdirSync(this.#home.path(FOLDER))) {
      this.#home.assertPrivate(this.#home.path(FOLDER, file), "broker_key_exposed");
    }
  }

  signerFor(kid: string): Signer {
    const known = this.#signers.get(kid);
    if (known) return known;
    const file = this.#fileOf(kid);
    const key = existsSync(file) ? readKeyFile(file) : undefined;
    if (!key || isSealed(key)) {
      throw new WaybillError(
        "broker_key_missing",
        `the chain is signed with ${kid}; copy that key to ${file}`,
      );
    }
    this.#home.assertPrivate(file, "broker_key_exposed");
    const signer = this.crypto.signer(key);
    this.#signers.set(kid, signer);
    return signer;
  }

  has(kid: string): boolean {
    return existsSync(this.#fileOf(kid));
  }

  /** On disk before the chain names it. One left by an attempt that failed is used again. */
  create(kid: string): Signer {
    mkdirSync(this.#home.path(FOLDER), { recursive: true, mode: 0o700 });
    if (!this.has(kid)) writeJson(this.#fileOf(kid), generateKey(this.#home.settings.broker, kid));
    return this.signerFor(kid);
  }

  destroy(kid: string): void {
    this.#signers.delete(kid);
    rmSync(this.#fileOf(kid), { force: true });
  }
}
