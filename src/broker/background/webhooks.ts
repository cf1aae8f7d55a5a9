import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import { exchange } from "../../connectors/exchange.ts";
import { SURELY_OPEN_MS } from "../../connectors/outbound/connections.ts";
import { pauseLeft } from "../../connectors/outbound/request.ts";
import { leaseCursor } from "../../decide/admin/cursors.ts";
import type { Cursor } from "../../decide/core/records.ts";
import { ANNOUNCEMENT_TYPES, announcementOf, type BrokerReceipt } from "../../lifecycle/announcement.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { anyGlobMatcher } from "../../protocol/glob.ts";
import { namePatternFault } from "../../protocol/glob-spelling.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import type { Broker } from "../context.ts";
import type { WebhookSettings } from "../home/settings.ts";

const TIMEOUT_MS = 15 * SECOND;
const LEASE_MS = 2 * TIMEOUT_MS;
const LONGEST_PAUSE_MS = 10 * MINUTE;
/** Answers that condemn the one message. After a few it is passed over, so that it cannot block the rest. */
const UNDELIVERABLE = [400, 413, 422];
const TRIES_IF_UNDELIVERABLE = 5;
const GONE = 410;

/** Slack reads these three as markup, and would let a key ping a whole channel. */
const escapeForSlack = (text: string) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/**
 * Delivers announcements to one URL, in order and at least once. The chain is the outbox: what is durable
 * beside it is only how far delivery has got, and one broker at a time holds that.
 */
export class WebhookSender {
  readonly #broker: Broker;
  readonly #name: string;
  readonly #settings: WebhookSettings;
  readonly #holder = randomUUID();
  readonly #stopping = new AbortController();
  #running: Promise<void> = Promise.resolve();

  constructor(broker: Broker, name: string, settings: WebhookSettings) {
    this.#broker = broker;
    this.#name = `webhook:${name}`;
    this.#settings = settings;
  }

  /** A new webhook hears of everything from this moment on. */
  async start(): Promise<void> {
    this.#signer();
    await this.#checkTypes();
    await this.#leaseCursor(0);
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  /** A webhook that has run before is only complained of, so that a home that worked goes on working. */
  async #checkTypes(): Promise<void> {
    const fault = this.#settings.types
      ?.map((type) => namePatternFault(type, ANNOUNCEMENT_TYPES))
      .find(Boolean);
    if (!fault) return;
    if (!(await this.#broker.ledger.get("cursor", this.#name)))
      throw new WaybillError("settings_malformed", `the types of ${this.#name}: ${fault}`);
    this.#broker.log.error(
      { webhook: this.#name, cause: fault },
      "a webhook asks for a type that never comes",
    );
  }

  #signer(): Webhook {
    const { secret_file } = this.#settings;
    const secret = this.#broker.home.secret(secret_file);
    try {
      return new Webhook(secret);
    } catch (cause) {
      throw new WaybillError("settings_malformed", `${secret_file} must hold whsec_ and a base64 secret`, {
        cause,
      });
    }
  }

  #leaseCursor(leaseMs: number, progress?: Pick<Cursor, "seq" | "failures">): Promise<Cursor | undefined> {
    return this.#broker.ledger.submit(leaseCursor, {
      name: this.#name,
      holder: this.#holder,
      leaseMs,
      progress,
    });
  }

  async #run(): Promise<void> {
    const { ledger, watchers, log } = this.#broker;
    const { signal } = this.#stopping;
    const isBehind = async () =>
      (await ledger.head()).seq > ((await ledger.get("cursor", this.#name))?.seq ?? 0) ? true : undefined;
    while (!signal.aborted && !watchers.isClosed) {
      let pauseMs = 0;
      try {
        if (await watchers.until(isBehind, { timeoutMs: MINUTE, signal }))
          pauseMs = await this.#deliverNext();
      } catch (error) {
        log.error({ webhook: this.#name, cause: messageOf(error) }, "a webhook could not be sent");
        pauseMs = 5 * SECOND;
      }
      if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Gives how long to pause. */
  async #deliverNext(): Promise<number> {
    const cursor = await this.#leaseCursor(LEASE_MS);
    if (!cursor) return SECOND;
    const isWanted = anyGlobMatcher(this.#settings.types ?? ["*"]);
    const startedAt = performance.now();
    let { seq, failures } = cursor;
    for (const row of await this.#broker.ledger.receipts({ after: seq, limit: 500 })) {
      if (performance.now() - startedAt > SECOND || this.#stopping.signal.aborted) break;
      const receipt: BrokerReceipt = JSON.parse(row.line);
      const announcement = announcementOf(receipt);
      const status =
        announcement && isWanted(announcement.type) ? await this.#post(receipt, announcement) : 200;
      if (status < 200 || status >= 300) {
        this.#broker.log.error({ webhook: this.#name, seq: row.seq, status }, "a webhook was not taken");
        if (status === GONE) this.#stopping.abort();
        if (!UNDELIVERABLE.includes(status) || failures + 1 < TRIES_IF_UNDELIVERABLE) {
          const backOffMs = Math.min(2 ** failures * SECOND, LONGEST_PAUSE_MS);
          const pauseMs = Math.max(backOffMs, pauseLeft(this.#settings.url) ?? 0);
          await this.#leaseCursor(Math.min(pauseMs, LEASE_MS), { seq, failures: failures + 1 });
          return pauseMs;
        }
      }
      seq = row.seq;
      failures = 0;
    }
    await this.#leaseCursor(0, { seq, failures });
    return 0;
  }

  /** The answer's status, or 0 if there was none. */
  async #post(receipt: BrokerReceipt, { type, text }: { type: string; text: string }): Promise<number> {
    const { seq, time, handoff, status, effect } = receipt;
    const data = {
      receipt: seq,
      operation_id: handoff?.idempotency_key,
      from: handoff?.from,
      to: handoff?.to,
      ...status,
      effect,
    };
    const body = JSON.stringify({ type, timestamp: time, text: escapeForSlack(text), data });
    // The time tells this receipt from one that takes its number after a restore.
    const id = `msg_${this.#broker.crypto.sha256(`${this.#broker.home.settings.broker} ${seq} ${time}`).slice(0, 32)}`;
    const now = new Date();
    const headers = {
      "content-type": "application/json",
      "user-agent": "waybill",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / SECOND)),
      "webhook-signature": this.#signer().sign(id, now, body),
    };
    const { url } = this.#settings;
    // A message may come twice, so it can share a connection. Only the status counts.
    const answer = await exchange(
      { method: "POST", url, headers, body, timeoutMs: TIMEOUT_MS, maxIdleMs: SURELY_OPEN_MS },
      ({ body }) => body.dump().then(String, String),
    );
    if (answer.status !== undefined) return answer.status;
    // The URL is often the secret, and a cause can name its host.
    const cause = answer.cause.replaceAll(new URL(url).hostname, "its host");
    this.#broker.log.error({ webhook: this.#name, cause }, "a webhook got no answer");
    return 0;
  }
}
