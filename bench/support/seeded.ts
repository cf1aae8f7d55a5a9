import { type Cipher, createCipheriv, hash } from "node:crypto";
import type { PrivateKey } from "../../src/node/crypto.ts";

/** An endless stream of bytes that one seed always reproduces. */
export class Seeded {
  readonly #stream: Cipher;

  constructor(seed: string) {
    this.#stream = createCipheriv("aes-256-ctr", hash("sha256", seed, "buffer"), Buffer.alloc(16));
  }

  bytes(length: number): Buffer {
    return this.#stream.update(Buffer.alloc(length));
  }

  hex(length: number): string {
    return this.bytes(length).toString("hex").slice(0, length);
  }

  below(limit: number): number {
    return this.bytes(6).readUIntBE(0, 6) % limit;
  }

  /** Lines of short words. */
  text(length: number): string {
    const alphabet = "abcdefghijklmnopqrstuvwxyzeeeaaiiottnnssrr     \n";
    const letters = this.bytes(length).map((byte) => alphabet.charCodeAt(byte % alphabet.length));
    return Buffer.from(letters).toString("latin1");
  }

  claimToken(): string {
    return `ct_${this.bytes(24).toString("base64url")}`;
  }

  key(agent: string): PrivateKey {
    return { agent, kid: `${agent}-1`, alg: "Ed25519", private_key: this.bytes(32).toString("base64url") };
  }
}
