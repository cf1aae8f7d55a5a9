import sodium from "sodium-native";
import { builtinCrypto, type CryptoSuite, fromBase64url } from "./crypto.ts";

/** Twice as fast as the built-in suite but slow to load, so it suits brokers and other long runs. */
export const sodiumCrypto: CryptoSuite = {
  ...builtinCrypto,
  verifyEd25519: (publicKey, message, signature) =>
    sodium.crypto_sign_verify_detached(
      fromBase64url(signature),
      Buffer.from(message),
      fromBase64url(publicKey),
    ),
  signer({ agent, kid, private_key }) {
    const publicKey = Buffer.alloc(sodium.crypto_sign_PUBLICKEYBYTES);
    const secretKey = Buffer.alloc(sodium.crypto_sign_SECRETKEYBYTES);
    const signature = Buffer.alloc(sodium.crypto_sign_BYTES);
    sodium.crypto_sign_seed_keypair(publicKey, secretKey, fromBase64url(private_key));
    const sign = (message: string) => {
      sodium.crypto_sign_detached(signature, Buffer.from(message), secretKey);
      return signature.toString("base64url");
    };
    return { agent, kid, publicKey: publicKey.toString("base64url"), sign };
  },
};
