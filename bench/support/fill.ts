// Ledgers are filled through the broker's own handlers, durably, with many requests in flight.
import { encodeFiles } from "../../src/client/index.ts";
import type { Bench } from "./bench.ts";
import { type BenchHome, type InProcess, openInProcess } from "./home.ts";
import { expectDecision, timeEach, times } from "./measure.ts";
import { newParcel } from "./packets.ts";

const IN_FLIGHT = 256;

/** The broker that takes the packets in is closed again, so that the one that is timed has never seen them. */
async function sendMany(
  bench: Bench,
  made: BenchHome,
  count: number,
  afterwards: (broker: InProcess, key: string, index: number) => unknown,
): Promise<void> {
  const broker = await openInProcess(made);
  try {
    async function sendOne(index: number): Promise<void> {
      const { key, packet, file } = newParcel(bench.seeded, made.signer);
      expectDecision(await broker.call("owner", "send", { packet, files: encodeFiles([file]) }), "RECORDED");
      await afterwards(broker, key, index);
    }
    await timeEach(
      times(count, (index) => index),
      sendOne,
      IN_FLIGHT,
    );
  } finally {
    await broker.close();
  }
}

/** Sends work that is left to be claimed, and gives its keys. */
export async function enqueue(bench: Bench, made: BenchHome, count: number): Promise<string[]> {
  const keys: string[] = [];
  await sendMany(bench, made, count, (_broker, key) => keys.push(key));
  return keys;
}

/** Of every ten operations one is queued, one is cancelled, and eight are claimed and hold their paths. */
export function fill(bench: Bench, made: BenchHome, count: number): Promise<void> {
  return sendMany(bench, made, count, async ({ call }, key, index) => {
    if (index % 10 === 1) expectDecision(await call("owner", "cancel", { key }), "RECORDED");
    if (index % 10 > 1) {
      expectDecision(
        await call("builder", "claim", { key, claim_token: bench.seeded.claimToken() }),
        "ACCEPT",
      );
    }
  });
}
