import { setTimeout as sleep } from "node:timers/promises";
import { describeFault, noteCheckpointFault, noteCheckpointWritten } from "../../decide/admin/restore.ts";
import type { CheckpointFault } from "../../decide/core/records.ts";
import { type Checkpoint, signCheckpoint } from "../../ledger/checkpoint.ts";
import { canonical } from "../../protocol/canonical.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Broker } from "../context.ts";
import {
  type CheckpointPlace,
  configuredPlaces,
  defaultPlace,
  earlierDefaultPlaces,
} from "../home/checkpoint-places.ts";
import { holdAfterGoingBack, voidOpenWork } from "../home/restore.ts";
import { millisecondsOf } from "../home/settings.ts";
import { handoversIn, lastReceipt } from "../identity/chain-keys.ts";
import { Turns } from "../turns.ts";
import { examine, handoversAt, signRegistry } from "./checkpoint-evidence.ts";

/** The least time between two writes to the default place, so that a busy broker pays for ten a second at most. */
const PAUSE_MS = 100;

export async function signHead({ ledger, keyring, crypto }: Broker): Promise<Checkpoint> {
  const { seq, line, kid } = await lastReceipt(ledger);
  return signCheckpoint({ seq, digest: crypto.sha256(line) }, ledger.now(), keyring.signerFor(kid));
}

/**
 * Writes the chain's head to the default place after each commit, and to the configured places on a schedule.
 * It holds a broker whose chain has lost a head that was written.
 */
export class Checkpointer {
  readonly #broker: Broker;
  readonly #default: CheckpointPlace;
  readonly #places: CheckpointPlace[];
  readonly #written = new Map<CheckpointPlace, { kid?: string; digest?: string; version?: number }>();
  /** A slow remote must not delay the default place, so each place has its own turn. */
  readonly #turns = new Turns();
  readonly #stopping = new AbortController();
  #running: Promise<void> = Promise.resolve();
  #following: Promise<void> | undefined;
  #hasNews = false;

  constructor(broker: Broker) {
    this.#broker = broker;
    this.#default = defaultPlace(broker.home);
    this.#places = [this.#default, ...configuredPlaces(broker.home)];
  }

  /** Must finish before the broker takes a request. */
  async start(): Promise<void> {
    const broker = this.#broker;
    const { hold } = await broker.membership.refresh();
    if (hold?.restored?.voided === false) await voidOpenWork(broker);
    await this.#examine([...this.#places, ...earlierDefaultPlaces(broker.home)]);
    await this.#writeTo(this.#default);
    broker.ledger.onCommit(() => {
      this.#hasNews = true;
      if (!this.#stopping.signal.aborted) this.#following ??= this.#follow();
    });
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([this.#running, this.#following]);
  }

  /** Waits only for the default place, since a remote may be slow or away. */
  async write(): Promise<void> {
    await this.#writeTo(this.#default);
    if (!this.#stopping.signal.aborted) void this.#writeAll();
  }

  async #writeAll(): Promise<void> {
    await Promise.all(this.#places.map((place) => this.#writeTo(place)));
  }

  /** The default place moves when its fault is mended. */
  #labelOf(place: CheckpointPlace): string {
    return place === this.#default ? "its default folder" : place.name;
  }

  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#stopping.signal }).catch(() => {});
  }

  async #run(): Promise<void> {
    const everyMs = millisecondsOf(this.#broker.home.settings.checkpoints?.every, "1m");
    await this.#writeAll();
    while (!this.#stopping.signal.aborted) {
      await this.#pause(everyMs);
      await this.#writeAll();
    }
  }

  async #follow(): Promise<void> {
    while (this.#hasNews) {
      this.#hasNews = false;
      await this.#writeTo(this.#default);
      await this.#pause(PAUSE_MS);
    }
    this.#following = undefined;
  }

  /** Holds the broker if any place shows a loss. True if every one of them may be written over. */
  async #examine(places: CheckpointPlace[]): Promise<boolean> {
    const showingLoss: CheckpointPlace[] = [];
    let isAnothers = false;
    for (const place of places) {
      const finding = await examine(this.#broker, place);
      if ("fault" in finding)
        await this.#report({ place: place.name, kind: "ignored", cause: finding.fault });
      if (finding.is === "lost") showingLoss.push(place);
      isAnothers ||= finding.is === "foreign" && place !== this.#default;
    }
    if (showingLoss.length > 0) await this.#turns.take("\0hold", () => this.#hold(showingLoss));
    return showingLoss.length === 0 && !isAnothers;
  }

  /** It looks again, since another place may have shown the same loss meanwhile. */
  async #hold(places: CheckpointPlace[]): Promise<void> {
    const broker = this.#broker;
    const findings = await Promise.all(places.map((place) => examine(broker, place)));
    const lost = findings.filter((finding) => finding.is === "lost");
    if (lost.length === 0) return;
    const place = places.map(({ name }) => name).join(", ");
    broker.log.error({ place }, "the chain lacks its last checkpoint, so the broker is on hold");
    await holdAfterGoingBack(broker, { cause: "behind_checkpoint", lost });
  }

  async #report(fault: Omit<CheckpointFault, "at">): Promise<void> {
    const { ledger, log } = this.#broker;
    // A ledger that cannot take the note is no reason to keep it out of the log.
    const isNews = await ledger.submit(noteCheckpointFault, fault).catch(() => true);
    if (isNews) log.error({ place: fault.place }, describeFault(fault));
  }

  #writeTo(place: CheckpointPlace): Promise<void> {
    return this.#turns.take(place.name, () =>
      this.#update(place).catch((error) => {
        this.#written.delete(place);
        return this.#report({ place: this.#labelOf(place), kind: "unwritten", cause: messageOf(error) });
      }),
    );
  }

  async #update(place: CheckpointPlace): Promise<void> {
    const broker = this.#broker;
    const checkpoint = await signHead(broker);
    const { kid, digest } = checkpoint;
    const written = this.#written.get(place) ?? {};
    this.#written.set(place, written);
    if (written.digest === digest) return;
    // A failover can take the ledger back under a broker that is running.
    if (!(await this.#examine([place]))) return;
    if (written.kid !== kid) await this.#addHandovers(place);
    const membership = await broker.membership.refresh();
    if (place === this.#default && (written.version !== membership.version || written.kid !== kid))
      await place.write("registry", signRegistry(broker, membership, kid));
    Object.assign(written, { kid, version: membership.version });
    // Until an operator has accepted the loss, the old checkpoint is the evidence of it.
    if (membership.hold?.restored) return;
    await place.write("checkpoint", checkpoint);
    if (written.digest === undefined)
      await broker.ledger.submit(noteCheckpointWritten, { place: this.#labelOf(place) });
    written.digest = digest;
  }

  /** Without them, a chain that went back to before a handover could not tell the new key's checkpoint from junk. */
  async #addHandovers(place: CheckpointPlace): Promise<void> {
    const ofChain = await handoversIn(this.#broker.ledger);
    if (ofChain.length === 0) return;
    const kept = await handoversAt(place);
    const all = new Map([...kept, ...ofChain].map((receipt) => [canonical(receipt), receipt]));
    if (all.size !== kept.length) await place.write("handovers", [...all.values()]);
  }
}
