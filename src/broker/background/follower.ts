import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { EffectRefusal, type Watched } from "../../connectors/connector.ts";
import { leaseCursor } from "../../decide/admin/cursors.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { isFollowing, type Operation } from "../../decide/core/operation.ts";
import { isSeeking, SOUGHT } from "../../decide/core/sought.ts";
import { type Look, recordLook } from "../../decide/work/following.ts";
import { ReadAhead } from "../../node/read-ahead.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { type Broker, decide } from "../context.ts";
import { entriesIn } from "../queries/paging.ts";

const ROUND_MS = SECOND / 2;
const LEASE_MS = 30 * SECOND;

function watchedOf({ connectors }: Broker, operation: Operation | undefined): Watched | undefined {
  if (!operation) return undefined;
  const { key, terms, history } = operation;
  const { receipt: lastLanding = 0, pins = {} } = operation.executed?.at(-1) ?? {};
  if (isFollowing(operation)) return { ...operation.followed, key, lastLanding };
  const type = isSeeking(operation) && terms?.onRequest?.find((each) => connectors.get(each)?.following);
  const memo = { begun: String(history.attempt.delegated?.time) };
  return type ? { type, pins, memo, since: SOUGHT, heard: [], key, lastLanding } : undefined;
}

const record = (broker: Broker, { key, type, pins, since }: Watched, look: Look) =>
  decide(broker, recordLook, { key, of: { type, pins, since }, look });

const endsAhead = new WeakMap<Broker, ReadAhead<Look | undefined>>();

function endReading(broker: Broker, watched: Watched) {
  const ahead = endsAhead.get(broker) ?? new ReadAhead<Look | undefined>();
  endsAhead.set(broker, ahead);
  const { key, lastLanding, type, pins, since, link } = watched;
  const id = JSON.stringify([key, lastLanding, type, pins, since, link]);
  return { ahead, id, read: async () => broker.connectors.get(type)?.following?.endOf(watched) };
}

/** Begins the reading that `lookForEnd` is about to need. False if the work follows nothing. */
export function lookAheadForEnd(broker: Broker, operation: Operation, keepsFresh = false): boolean {
  const watched = watchedOf(broker, operation);
  const reading = watched && endReading(broker, watched);
  reading?.ahead.begin(reading.id, reading.read, keepsFresh);
  return reading !== undefined;
}

/** Ends the work now if what it follows has ended since the last look, so that nothing is done for it after that. */
export async function lookForEnd(broker: Broker, key: string, { mayBeAhead = false } = {}): Promise<void> {
  const watched = watchedOf(broker, await broker.ledger.get("operation", key));
  try {
    const reading = watched && endReading(broker, watched);
    const look = await (mayBeAhead ? reading?.ahead.take(reading.id, reading.read) : reading?.read());
    if (watched && (look?.end || (look?.link && watched.since === SOUGHT)))
      await record(broker, watched, look);
  } catch (error) {
    if (!(error instanceof EffectRefusal)) throw error;
  }
}

/** Has each connector look at what its work follows. One broker at a time does, so that they share a rate limit. */
export class Follower {
  readonly #broker: Broker;
  readonly #holder = randomUUID();
  readonly #stopping = new AbortController();
  readonly #recordings = new Set<Promise<void>>();
  /** By key. A commit drops the entries that it may have changed. */
  readonly #known = new Map<string, Watched | undefined>();
  #running: Promise<void> = Promise.resolve();
  #lease = { isOurs: false, askedAt: Number.NEGATIVE_INFINITY };

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  start(): void {
    this.#broker.ledger.onCommit((keys) => {
      for (const key of keys ?? [...this.#known.keys()]) this.#known.delete(key);
    });
    this.#running = this.#run();
  }

  /** A look that is under way is dropped, since it only reads. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    await Promise.all(this.#recordings);
    if (this.#lease.isOurs) await this.#takeLease(0).catch(() => {});
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const pauseMs = await this.#round().then(
        () => ROUND_MS,
        (error) => {
          this.#complain(error);
          return 10 * ROUND_MS;
        },
      );
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  #complain(error: unknown, key?: string): void {
    this.#broker.log.error({ key, cause: messageOf(error) }, "work could not be followed");
  }

  async #takeLease(leaseMs: number): Promise<void> {
    const cursor = await this.#broker.ledger.submit(leaseCursor, {
      name: "follower",
      holder: this.#holder,
      leaseMs,
    });
    this.#lease = { isOurs: cursor !== undefined, askedAt: performance.now() };
  }

  async #round(): Promise<void> {
    const { ledger, connectors } = this.#broker;
    const keys = new Set<string>();
    for await (const { key } of entriesIn(ledger, [INDEX.following], 1000)) keys.add(key);
    for (const key of this.#known.keys()) if (!keys.has(key)) this.#known.delete(key);
    if (keys.size === 0) return;
    if (performance.now() - this.#lease.askedAt > LEASE_MS / (this.#lease.isOurs ? 2 : 10))
      await this.#takeLease(LEASE_MS);
    if (!this.#lease.isOurs) return;

    const unknown = [...keys].filter((key) => !this.#known.get(key));
    const all = [...this.#known.values()].filter((each) => each !== undefined);
    for (const key of unknown) this.#known.set(key, undefined);
    for (const operation of unknown.length > 0 ? await ledger.getMany("operation", unknown) : []) {
      const watched = watchedOf(this.#broker, operation);
      if (watched) all.push(watched);
      // Unless a commit has come in between.
      if (watched && this.#known.has(watched.key)) this.#known.set(watched.key, watched);
    }

    const { signal } = this.#stopping;
    for (const following of new Set(all.map(({ type }) => connectors.get(type)?.following))) {
      // Beside this loop, so that a slow target holds up no other.
      void following?.round(
        all.filter(({ type }) => connectors.get(type)?.following === following),
        {
          signal,
          report: (watched, look) => this.#report(watched, look),
          complain: (error, watched) => this.#complain(error, watched?.key),
        },
      );
    }
  }

  async #report(watched: Watched, look: Look): Promise<void> {
    if (this.#stopping.signal.aborted) return;
    const recording = record(this.#broker, watched, look).catch((error) =>
      this.#complain(error, watched.key),
    );
    this.#recordings.add(recording);
    await recording;
    this.#recordings.delete(recording);
  }
}
