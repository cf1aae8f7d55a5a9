// Ledgers are filled through the broker's own handlers, durably, with many requests in flight.
import { encodeFiles } from "../src/client/send.ts";
import type { Bench } from "./frame.ts";
import { type BenchHome, type HomeOptions, type InProcess, makeHome, openInProcess } from "./home.ts";
import { expectDecision, timeEach, times } from "./measure.ts";
import { newParcel, type Parcel } from "./packets.ts";

const IN_FLIGHT = 256;

export const sendInput = ({ packet, file }: Parcel) => ({ packet, files: encodeFiles([file]) });

/** Runs `job` this many times, as fast as a sequencer can take them. */
export const inBulk = (count: number, job: (index: number) => Promise<unknown>) =>
  timeEach(
    times(count, (index) => index),
    job,
    IN_FLIGHT,
  );

/** The broker that takes the packets in is closed again, so that the one that is timed has never seen them. */
async function sendMany(
  bench: Bench,
  made: BenchHome,
  count: number,
  afterwards: (broker: InProcess, key: string, index: number) => unknown,
): Promise<void> {
  const broker = await openInProcess(made);
  try {
    await inBulk(count, async (index) => {
      const parcel = newParcel(bench.seeded, made.signer);
      expectDecision(await broker.call("owner", "send", sendInput(parcel)), "RECORDED");
      await afterwards(broker, parcel.key, index);
    });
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

/** For suites whose rows have no size of their own: new at scale 1, and 10,000 operations older for each step above it. */
export async function agedHome(bench: Bench, options?: HomeOptions): Promise<BenchHome> {
  const made = await makeHome(bench, options);
  const count = bench.scaled(10_000) - 10_000;
  if (count > 0) await fill(bench, made, count);
  return made;
}
