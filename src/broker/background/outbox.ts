// Reads the chain for one channel, three times over: at once, when a reminder is due, and when the operators' turn is.
import { type AlertRound, type DueAlert, ROUNDS } from "../../api/notify.ts";
import {
  type AlertFacts,
  alertsOf,
  delayOf,
  isToldIn,
  mayBeginAlert,
  type Timing,
} from "../../decide/admin/alerts.ts";
import type { Channel } from "../../decide/core/channel.ts";
import { receiptTime } from "../../decide/core/clock.ts";
import type { Effect } from "../../decide/core/operation.ts";
import { CONTROL } from "../../decide/core/records.ts";
import type { BrokerReceipt } from "../../lifecycle/announcement.ts";
import { giveWay } from "../../node/give-way.ts";
import type { Broker } from "../context.ts";

const PAGE = 200;
const MOST_IN_ROUND = 5000;
/** How far back a repeat of the same request is looked for. */
const LOOK_BACK = 30;

export interface Outbox {
  alerts: DueAlert[];
  /** When the first and the last of them fell due. */
  due: { first: number; last: number };
  /** How far each round has got once they are sent, and how far there was nothing to send. */
  told: Channel["told"];
  passed: Channel["told"];
  /** When the next receipt that is in the chain already falls due. */
  nextAt: number;
}

/** Every checkout calls its own repository origin, so the end of its address says more. */
function placeOf({ connectors }: Broker, { type, pins }: Effect): string | undefined {
  if (pins.remote === undefined) return pins.endpoint ?? pins.server;
  const address = connectors.get(type)?.address?.(pins) ?? "";
  const path = URL.parse(address)?.pathname ?? address.replace(/^.*:/, "");
  return (
    path
      .replace(/\.git\/*$/, "")
      .split("/")
      .filter(Boolean)
      .slice(-2)
      .join("/") || pins.remote
  );
}

async function* receiptsAfter({ ledger }: Broker, seq: number): AsyncGenerator<BrokerReceipt> {
  // A round that lags mostly needs only the next one.
  for (let [after, limit] = [seq, 1]; ; limit = PAGE) {
    const rows = await ledger.receipts({ after, limit });
    for (const row of rows) {
      await giveWay();
      after = row.seq;
      yield JSON.parse(row.line);
    }
    if (rows.length < limit) return;
  }
}

/** What is due for a person after these receipts, and still waits. */
export async function readOutbox(
  broker: Broker,
  person: string,
  after: Channel["told"],
  timing: Timing,
): Promise<Outbox> {
  const { ledger } = broker;
  const { registry } = await broker.membership.current();
  const operators = [...registry.agents].flatMap(([name, { isOperator }]) => (isOperator ? name : []));
  const steps = (await ledger.get("control", CONTROL))?.clockSteps ?? [];
  const now = ledger.now();
  const found = new Map<string, DueAlert>();
  const [told, passed, due] = [{ ...after }, { ...after }, { first: now, last: 0 }];
  let nextAt = Number.POSITIVE_INFINITY;

  async function dueWith(receipt: BrokerReceipt, round: AlertRound): Promise<DueAlert[]> {
    const key = receipt.handoff?.idempotency_key;
    const rows =
      key === undefined
        ? []
        : await ledger.receipts({ key, before: receipt.seq, newestFirst: true, limit: LOOK_BACK });
    const facts: AlertFacts = {
      person,
      operators,
      hold: key === undefined ? (await ledger.get("control", CONTROL))?.hold : undefined,
      operation: key === undefined ? undefined : await ledger.get("operation", key),
      earlier: rows.map(({ line }) => JSON.parse(line)),
      placeOf: (effect) => placeOf(broker, effect),
    };
    return alertsOf(receipt, facts).flatMap((alert) =>
      isToldIn(round, alert, facts) ? { ...alert, round } : [],
    );
  }

  for (const round of ROUNDS) {
    let count = 0;
    for await (const receipt of receiptsAfter(broker, after[round])) {
      const dueAt = receiptTime(receipt.seq, receipt.time, steps) + delayOf(round, timing);
      if (dueAt > now || count >= MOST_IN_ROUND || broker.watchers.isClosed) {
        nextAt = Math.min(nextAt, dueAt);
        break;
      }
      for (const alert of mayBeginAlert(receipt) ? await dueWith(receipt, round) : []) {
        // One line for a push with its pull request, and for a request whose reminder fell due while the channel was down.
        const subject = JSON.stringify([alert.need, alert.key]);
        if (!found.has(subject)) found.set(subject, alert);
        due.first = Math.min(due.first, dueAt);
        due.last = Math.max(due.last, dueAt);
        count++;
      }
      told[round] = receipt.seq;
      if (count === 0) passed[round] = receipt.seq;
    }
  }
  return { alerts: [...found.values()], due, told, passed, nextAt };
}
