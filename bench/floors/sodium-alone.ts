// One core's share of bare signature checks, over messages as long as a receipt. Each request says how many.
import { randomBytes } from "node:crypto";
import sodium from "sodium-native";
import { times } from "../support/measure.ts";

const [publicKey, secretKey] = [Buffer.alloc(32), Buffer.alloc(64)];
sodium.crypto_sign_keypair(publicKey, secretKey);
const signed = times(1000, () => {
  const [message, signature] = [randomBytes(850), Buffer.alloc(64)];
  sodium.crypto_sign_detached(signature, message, secretKey);
  return { message, signature };
});

process.on("disconnect", () => process.exit());
process.on("message", ({ count }: { count: number }) => {
  for (let left = count; left > 0; left -= signed.length) {
    for (const { message, signature } of signed.slice(0, left))
      if (!sodium.crypto_sign_verify_detached(signature, message, publicKey)) throw new Error("not verified");
  }
  process.send?.("done");
});
process.send?.("ready");
