import { randomBytes } from "node:crypto";
import { rule } from "../../decide/core/draft.ts";
import type { Sequencer } from "../../store/types.ts";

/** More than an everyday commit writes. They are random, so that no store can compress them. */
const TRIAL_BYTES = 256 * 1024;

const setTrial = rule((draft, bytes: Uint8Array | null) => draft.putBlob("trial", bytes));

/** Gives a function that throws unless the ledger takes a write. Calls that overlap share one, and none adds a receipt. */
export function writeProbe(ledger: Sequencer): () => Promise<void> {
  let running: Promise<void> | undefined;
  async function probe(): Promise<void> {
    if (!ledger.hasFailedWrite) return ledger.touch();
    // The head alone can fit on a disk that has no room for a decision.
    await ledger.submit(setTrial, randomBytes(TRIAL_BYTES));
    await ledger.submit(setTrial, null);
  }
  return () =>
    (running ??= probe().finally(() => {
      running = undefined;
    }));
}
