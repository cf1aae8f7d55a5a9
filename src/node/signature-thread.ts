import { availableParallelism } from "node:os";
import type { SignedText, VerifyAside } from "../protocol/crypto.ts";
import { verifyEd25519 } from "./sodium.ts";
import { Thread } from "./thread.ts";

/** A thread takes as long to start as this many signatures take to verify, so a short run goes without. */
const START_AT = 500;
const HEAP = { maxYoungGenerationSizeMb: 1 };

let verifiedHere = 0;
/** One for the process, once it has answered. */
let thread: Thread<SignedText, boolean> | undefined;

async function start(trial: SignedText): Promise<void> {
  const starting = new Thread<SignedText, boolean>("signature-worker", HEAP);
  await starting.ask(trial);
  thread = starting;
}

/** On a second core, where there is one. A thread that has failed confirms nothing. */
export const verifyAside: VerifyAside = async (...signed) => {
  if (thread && !thread.failure) return (await thread.ask(signed)) === true;
  // Where no thread can be started, the work stays here.
  if (++verifiedHere === START_AT && availableParallelism() > 1) start(signed).catch(() => {});
  return verifyEd25519(...signed);
};
