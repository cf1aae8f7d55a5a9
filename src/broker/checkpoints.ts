import { setTimeout as sleep } from "node:timers/promises";
import { type Checkpoint, readCheckpoint, signCheckpoint } from "../ledger/checkpoint.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { type CheckpointPlace, checkpointPlaces } from "./checkpoint-places.ts";
import type { Broker } from "./context.ts";
import { voidOpenWork } from "./restore.ts";
import { millisecondsOf } from "./settings.ts";

export async function signHead({ ledger, keyring, crypto }: Broker): Promise<Checkpoint> {
  const [last] = await ledger.receipts({ newestFirst: true, limit: 1 });
  if (!last) throw new WaybillError("ledger_corrupt", "the ledger holds no receipt");
  const { kid } = JSON.parse(last.line);
  return signCheckpoint(
    { seq: last.seq, digest: crypto.sha256(last.line) },
    ledger.now(),
    keyring.signerFor(kid),
  );
}

/** Writes the chain's head on a schedule, and holds a broker whose chain has lost a head that was written. */
export class Checkpointer {
  readonly #broker: Broker;
  readonly #places: CheckpointPlace[];
  readonly #written = new Map<CheckpointPlace, number>();
  readonly #stopping = new AbortController();
  #running: Promise<void> = Promise.resolve();

  constructor(broker: Broker) {
    this.#broker = broker;
    this.#places = checkpointPlaces(broker.home);
  }

  /** Must finish before the broker takes a request. */
  async start(): Promise<void> {
    const broker = this.#broker;
    const { hold } = await broker.roster.refresh();
    if (hold?.restored) {
      if (!hold.restored.voided) await voidOpenWork(broker, "restored");
    } else if (await this.#isBehind()) {
      broker.log.error({}, "the chain lacks its last checkpoint, so the broker is on hold");
      await voidOpenWork(broker, "behind_checkpoint");
    }
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  async #isBehind(): Promise<boolean> {
    const { ledger, crypto, home } = this.#broker;
    for (const place of this.#places) {
      const found = await place.read();
      if (found === undefined) continue;
      const { broker, seq, digest } = readCheckpoint(found);
      if (broker !== home.settings.broker) {
        throw new WaybillError(
          "checkpoint_foreign",
          `${place.name} holds a checkpoint of another broker, ${broker}`,
        );
      }
      const [receipt] = await ledger.receipts({ after: seq - 1, limit: 1 });
      if (!receipt || crypto.sha256(receipt.line) !== digest) return true;
    }
    return false;
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    const everyMs = millisecondsOf(this.#broker.home.settings.checkpoints?.every, "1m");
    await this.write();
    while (!signal.aborted) {
      await sleep(everyMs, undefined, { signal }).catch(() => {});
      await this.write();
    }
  }

  async write(): Promise<void> {
    const broker = this.#broker;
    for (const place of this.#places) {
      try {
        // Until an operator has accepted the loss, the old checkpoint is the evidence of it.
        if ((await broker.roster.refresh()).hold?.restored) return;
        const checkpoint = await signHead(broker);
        if (this.#written.get(place) !== checkpoint.seq) await place.write(checkpoint);
        this.#written.set(place, checkpoint.seq);
      } catch (error) {
        broker.log.error({ place: place.name, cause: messageOf(error) }, "a checkpoint could not be written");
      }
    }
  }
}
