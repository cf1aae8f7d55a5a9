import { parentPort } from "node:worker_threads";
import { verifySpan } from "../ledger/verify-span.ts";
import { linesOf } from "./lines.ts";
import { sodiumCrypto } from "./sodium.ts";
import type { Job } from "./verify-pool.ts";

parentPort?.on("message", ({ block, terms }: Job) => {
  parentPort?.postMessage(verifySpan(linesOf(block), terms, sodiumCrypto));
});
