import type { FastifyInstance } from "fastify";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { STATES } from "../api/vocabulary.ts";
import type { Broker } from "../broker/context.ts";
import { TALLY } from "../decide/core/records.ts";
import type { BrokerReceipt } from "../lifecycle/announcement.ts";
import { giveWay } from "../node/give-way.ts";
import { baseCode } from "../protocol/reasons.ts";
import { SECOND } from "../protocol/time.ts";
import { requireIdentity } from "./authenticate.ts";

const BUCKETS = [0.1, 1, 5, 15, 60, 120, 300, 900, 1800, 3600, 14_400, 86_400];
const PAGE = 1000;

/** Metrics are read from the ledger when they are scraped, so they cost a decision nothing. */
export async function metricsRoute(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const { ledger } = broker;
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `waybill_${name}`, help, registers: [registry] });
  const operations = new Gauge({ ...named("operations", "Operations by state."), labelNames: ["state"] });
  const stagedBytes = new Gauge(named("staged_bytes", "Bytes of staged proposals."));
  const chainLength = new Gauge(named("chain_length", "Receipts in the chain."));
  const onHold = new Gauge(named("on_hold", "1 while the broker is on hold."));
  const decisions = new Counter({
    ...named("decisions_total", "Receipts by kind and decision."),
    labelNames: ["kind", "decision"],
  });
  const refusals = new Counter({
    ...named("refusals_total", "Refusals by their first code."),
    labelNames: ["code"],
  });
  const acknowledgement = new Histogram({
    ...named("acknowledgement_seconds", "From delegated to accepted."),
    buckets: BUCKETS,
  });
  const verification = new Histogram({
    ...named("verification_seconds", "From completed to a verdict."),
    buckets: BUCKETS,
  });

  function count({ kind, decision, reasons, latency }: BrokerReceipt): void {
    decisions.inc({ kind, decision });
    if (decision === "denied" && reasons[0]) refusals.inc({ code: baseCode(reasons[0].code) });
    if (latency?.accept !== undefined) acknowledgement.observe(latency.accept / SECOND);
    if (latency?.verify !== undefined) verification.observe(latency.verify / SECOND);
  }

  let counted = (await ledger.head()).seq;
  async function collect(): Promise<string> {
    await broker.catchUp();
    const { seq: head } = await ledger.head();
    while (counted < head) {
      const rows = await ledger.receipts({ after: counted, limit: PAGE });
      for (const { line } of rows) count(JSON.parse(line));
      counted = rows.at(-1)?.seq ?? head;
      await giveWay();
    }
    const tally = await ledger.get("tally", TALLY);
    for (const state of STATES) operations.set({ state }, tally?.states[state] ?? 0);
    stagedBytes.set(tally?.stagedBytes ?? 0);
    chainLength.set(head);
    onHold.set((await broker.membership.current()).hold ? 1 : 0);
    return registry.metrics();
  }

  app.get("/metrics", { onRequest: requireIdentity(broker) }, async (_request, reply) =>
    reply.type(registry.contentType).send(await broker.turns.take("\0metrics", collect)),
  );
}
