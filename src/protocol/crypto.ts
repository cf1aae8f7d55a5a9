/** The cryptography that the pure rules are handed. Text is hashed and signed as UTF-8. */
export interface Crypto {
  /** Lowercase hex. */
  sha256(data: string | Uint8Array): string;
  /** Absent only on a runtime with no Ed25519. */
  verifyEd25519?(publicKey: Uint8Array, message: string, signature: Uint8Array): boolean;
  /** P-256 with SHA-256. The key is x‖y and the signature r‖s. */
  verifyEs256?(publicKey: Uint8Array, message: string, signature: Uint8Array): boolean;
}

/** An Ed25519 key that can sign. The private half stays inside. */
export interface Signer {
  agent: string;
  kid: string;
  /** Unpadded base64url. */
  publicKey: string;
  /** Gives unpadded base64url. */
  sign(message: string): string;
}
