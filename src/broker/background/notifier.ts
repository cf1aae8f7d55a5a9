import { randomUUID } from "node:crypto";
import { notificationOf } from "../../api/alert-text.ts";
import { ROUNDS } from "../../api/notify.ts";
import { desktopFault } from "../../connectors/notify/desktop.ts";
import { retryTime, sendingTime, type Timing } from "../../decide/admin/alerts.ts";
import { forgetChannel, leaseChannel, recordSending } from "../../decide/admin/channels.ts";
import type { Channel } from "../../decide/core/channel.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { messageOf } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import type { Broker } from "../context.ts";
import { millisecondsOf } from "../home/settings.ts";
import { belongsToSomebody, channelsIn, sendThrough } from "../identity/channels.ts";
import { readOutbox } from "./outbox.ts";

const LOOK_EVERY_MS = 500;
const PAUSE_AFTER_ERROR_MS = 5 * SECOND;
/** Receipts with nothing to tell cost no write until there are this many, which a restart would have to read again. */
const STORE_EVERY = 2000;

/** What this process knows of one channel. */
interface Lane {
  passed: Channel["told"];
  /** It is looked at again at this time, or after a commit unless a burst is being waited out. */
  wakeAt: number;
  commitsSeen: number | undefined;
  running?: Promise<void> | undefined;
}

/** Tells people what waits for them. Each channel goes at its own pace, so one that is slow holds up no other. */
export class Notifier {
  readonly #broker: Broker;
  readonly #holder = randomUUID();
  /** By the receipt that added the channel. */
  readonly #lanes = new Map<number, Lane>();
  #channels: Channel[] = [];
  #commits = 0;
  #listedAfter: number | undefined;
  #looking: Promise<void> | undefined;
  #lookedAt = 0;
  #end = () => {};

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  start(): void {
    const unsubscribe = this.#broker.ledger.onCommit(() => this.#commits++);
    const timer = setInterval(() => {
      this.#looking ??= this.#look()
        .catch((error) => this.#complain(error))
        .finally(() => {
          this.#looking = undefined;
        });
    }, LOOK_EVERY_MS);
    this.#end = () => {
      unsubscribe();
      clearInterval(timer);
    };
  }

  /** Waits for messages that are on their way, so that a restart sends none again. */
  async stop(): Promise<void> {
    this.#end();
    await this.#looking;
    await Promise.all([...this.#lanes.values()].map(({ running }) => running));
  }

  #complain(error: unknown): void {
    this.#broker.log.error({ cause: messageOf(error) }, "notifications could not be worked out");
  }

  async #look(): Promise<void> {
    const { ledger } = this.#broker;
    const commits = this.#commits;
    if (this.#listedAfter !== commits) {
      this.#listedAfter = commits;
      this.#channels = await channelsIn(this.#broker, INDEX.channels);
    }
    const now = ledger.now();
    const hasSteppedBack = now < this.#lookedAt;
    this.#lookedAt = now;
    for (const channel of this.#channels) {
      const lane = this.#lanes.get(channel.receipt) ?? {
        passed: channel.told,
        wakeAt: 0,
        commitsSeen: undefined,
      };
      this.#lanes.set(channel.receipt, lane);
      const hasNews = lane.commitsSeen !== undefined && lane.commitsSeen !== commits;
      if (lane.running || !(hasNews || hasSteppedBack || lane.wakeAt <= now)) continue;
      lane.commitsSeen = commits;
      lane.running = this.#advance(channel, lane)
        .catch((error) => {
          this.#complain(error);
          Object.assign(lane, { wakeAt: now + PAUSE_AFTER_ERROR_MS, commitsSeen: undefined });
        })
        .finally(() => {
          lane.running = undefined;
        });
    }
  }

  get #timing(): Timing {
    const { remind_after, gather } = this.#broker.home.settings.notify ?? {};
    return { remindAfterMs: millisecondsOf(remind_after, "30m"), gatherMs: millisecondsOf(gather, "3s") };
  }

  async #advance(channel: Channel, lane: Lane): Promise<void> {
    const broker = this.#broker;
    const { ledger, home } = broker;
    const [holder, timing] = [this.#holder, this.#timing];
    lane.wakeAt = ledger.now() + PAUSE_AFTER_ERROR_MS;
    if (!belongsToSomebody(channel, await broker.membership.current())) {
      // The membership that is cached may be older than the channel.
      if (!belongsToSomebody(channel, await broker.membership.refresh()))
        await ledger.submit(forgetChannel, channel);
      return;
    }
    // Another broker may have the desktop.
    if (channel.destination.type === "desktop" && desktopFault(home.dir)) return;
    lane.wakeAt = retryTime(channel.failing, ledger.now());
    if (lane.wakeAt > ledger.now()) return;

    const after = { ...channel.told };
    for (const round of ROUNDS) after[round] = Math.max(after[round], lane.passed[round]);
    const { alerts, due, told, passed, nextAt } = await readOutbox(broker, channel.person, after, timing);
    lane.passed = passed;
    lane.wakeAt = nextAt;
    if (alerts.length === 0) {
      if (ROUNDS.some((round) => told[round] - channel.told[round] >= STORE_EVERY))
        await ledger.submit(recordSending, { channel, holder, told });
      return;
    }
    const sendAt = sendingTime(channel, due, ledger.now(), timing);
    if (sendAt > ledger.now()) {
      Object.assign(lane, { wakeAt: sendAt, commitsSeen: undefined });
      return;
    }
    lane.wakeAt = ledger.now() + SECOND;
    if (!(await ledger.submit(leaseChannel, { channel, holder }))) return;
    const outcome = await sendThrough(broker, channel, (board) => notificationOf(alerts, board));
    if (outcome.fault !== undefined) {
      const { person, name } = channel;
      broker.log.error({ person, channel: name, cause: outcome.fault }, "a notification was not taken");
    } else lane.passed = told;
    await ledger.submit(recordSending, { channel, holder, told, outcome });
  }
}
