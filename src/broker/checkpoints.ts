import { setTimeout as sleep } from "node:timers/promises";
import { CONTROL } from "../decide/records.ts";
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
  readonly #written = new Map<CheckpointPlace, string>();
  readonly #stopping = new AbortController();
  #running: Promise<void> = Promise.resolve();

  constructor(broker: Broker) {
    this.#broker = broker;
    this.#places = checkpointPlaces(broker.home);
  }

  /** Must finish before the broker takes a request. */
  async start(): Promise<void> {
    const { hold } = await this.#broker.roster.refresh();
    if (hold?.restored) {
      if (!hold.restored.voided) await voidOpenWork(this.#broker, "restored");
    } else for (const place of this.#places) await this.#holdIfBehind(place);
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  /** True if it has held the broker. */
  async #holdIfBehind(place: CheckpointPlace): Promise<boolean> {
    const { ledger, crypto, home, log } = this.#broker;
    const found = await place.read();
    if (found === undefined) return false;
    const { broker, seq, digest, time } = readCheckpoint(found);
    if (broker !== home.settings.broker) {
      throw new WaybillError(
        "checkpoint_foreign",
        `${place.name} holds a checkpoint of another broker, ${broker}`,
      );
    }
    const [receipt] = await ledger.receipts({ after: seq - 1, limit: 1 });
    if (receipt && crypto.sha256(receipt.line) === digest) return false;
    // Each broker may keep a checkpoint of its own, and one loss is settled once for all.
    const { wentBack } = (await ledger.get("control", CONTROL)) ?? {};
    if (wentBack && (Date.parse(time) <= wentBack.at || wentBack.lostHeads.includes(digest))) return false;
    log.error({ place: place.name }, "the chain lacks its last checkpoint, so the broker is on hold");
    await voidOpenWork(this.#broker, "behind_checkpoint", digest);
    return true;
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
        if (this.#written.get(place) === checkpoint.digest) continue;
        // A failover can take the ledger back under a broker that is running.
        if (await this.#holdIfBehind(place)) return;
        await place.write(checkpoint);
        this.#written.set(place, checkpoint.digest);
      } catch (error) {
        broker.log.error({ place: place.name, cause: messageOf(error) }, "a checkpoint could not be written");
      }
    }
  }
}
