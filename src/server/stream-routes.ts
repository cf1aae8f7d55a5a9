import { Readable } from "node:stream";
import type { FastifyInstance } from "fastify";
import { CONSOLE_HEARTBEAT_MS } from "../api/console.ts";
import { exportQuerySchema, receiptQuerySchema } from "../api/work.ts";
import { type Broker, type Request, requireVisible } from "../broker/context.ts";
import { asCaller, type Credentials } from "../broker/handlers.ts";
import { assertSeesAll } from "../broker/identity/admin.ts";
import { keyMeant } from "../broker/queries/branch-keys.ts";
import { extractStatement } from "../broker/queries/extract.ts";
import type { BrokerReceipt } from "../lifecycle/announcement.ts";
import { parseWith } from "../protocol/schema.ts";
import { SECOND } from "../protocol/time.ts";
import { malformed } from "./api-routes.ts";
import { credentialsOf, hangUpSignal, requireIdentity } from "./authenticate.ts";

const PAGE = 500;
const HEARTBEAT_MS = 15 * SECOND;

interface ReceiptRange {
  key?: string | undefined;
  after: number;
}

/** The chain up to one head, so that an export ends however busy the broker is. */
async function* exported(
  { ledger }: Broker,
  { key, after }: ReceiptRange,
  head: number,
  statement?: string,
): AsyncGenerator<string> {
  if (statement !== undefined) yield `${statement}\n`;
  for (let seq = after; seq < head; ) {
    const rows = await ledger.receipts({ key, after: seq, before: head + 1, limit: PAGE });
    if (rows.length > 0) yield `${rows.map(({ line }) => line).join("\n")}\n`;
    seq = rows.at(-1)?.seq ?? head;
  }
}

function concerns({ caller }: Request, line: string): boolean {
  if (caller.isHuman || caller.isOperator) return true;
  const { handoff }: BrokerReceipt = JSON.parse(line);
  return handoff?.to === caller.name || handoff?.from === caller.name;
}

/** Each receipt is an event whose id is its `seq`, so a reader resumes where it stopped, at any broker. */
async function* events(
  broker: Broker,
  credentials: Credentials,
  { key, after }: ReceiptRange,
  signal: AbortSignal,
  heartbeatMs: number,
): AsyncGenerator<string> {
  let seq = after;
  const look = async () => {
    const rows = await broker.ledger.receipts({ key, after: seq, limit: PAGE });
    return rows.length > 0 ? rows : undefined;
  };
  yield `retry: 1000\nid: ${seq}\n\n`;
  while (!signal.aborted && !broker.watchers.isClosed) {
    const rows = (await broker.watchers.until(look, { timeoutMs: heartbeatMs, signal })) ?? [];
    // Asked again each time, so that a revoked reader hears no more.
    const visible = await asCaller(broker, credentials, async (request) =>
      rows.filter(({ line }) => concerns(request, line)),
    );
    yield visible.map((row) => `id: ${row.seq}\nevent: receipt\ndata: ${row.line}\n\n`).join("") || ":\n\n";
    seq = rows.at(-1)?.seq ?? seq;
  }
}

export async function streamRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const options = { onRequest: requireIdentity(broker) };

  app.get("/v1/receipts", options, async (request, reply) => {
    const { key: name, after = 0, extract } = parseWith(exportQuerySchema, request.query, malformed);
    if (extract && (name === undefined || after > 0))
      throw malformed(
        "an extract holds all the receipts of one operation, so it needs key and takes no after",
      );
    const key = await asCaller(broker, credentialsOf(request, reply), async (asking) =>
      name === undefined
        ? void assertSeesAll(asking, "the whole chain")
        : (await requireVisible(asking, await keyMeant(asking, name, { orEnded: true }))).key,
    );
    const statement = extract && key !== undefined ? await extractStatement(broker, key) : undefined;
    const seq = statement?.through ?? (await broker.ledger.head()).seq;
    return reply
      .type("application/x-ndjson")
      .send(Readable.from(exported(broker, { key, after }, seq, statement?.line), { objectMode: false }));
  });

  app.get("/v1/events", options, async (request, reply) => {
    const lastSeen = request.headers["last-event-id"];
    const query = { ...(request.query as object), ...(lastSeen && { after: lastSeen }) };
    const { key, after = (await broker.ledger.head()).seq } = parseWith(receiptQuerySchema, query, malformed);
    const heartbeatMs = request.session ? CONSOLE_HEARTBEAT_MS : HEARTBEAT_MS;
    const stream = events(
      broker,
      credentialsOf(request, reply),
      { key, after },
      hangUpSignal(reply),
      heartbeatMs,
    );
    return reply
      .type("text/event-stream")
      .header("x-accel-buffering", "no")
      .send(Readable.from(stream, { objectMode: false }));
  });
}
