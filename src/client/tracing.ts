import {
  context,
  isSpanContextValid,
  propagation,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import type { InputOf } from "../api/endpoints.ts";
import type { Answer } from "../api/views.ts";
import { builtinCrypto } from "../node/crypto.ts";
import type { Client } from "./client.ts";

const tracer = () => trace.getTracer("waybill");

/** Baggage travels to whoever is called next, so it carries digests, salted with the broker's name. */
function opaqueIds({ identity }: Client, operationId: string, handoffId: string) {
  const opaque = (id: string) => builtinCrypto.sha256(`${identity.broker}\n${id}`).slice(0, 32);
  return { "waybill.operation": opaque(operationId), "waybill.handoff": opaque(handoffId) };
}

/** Where a delegation stands in the sender's trace. It is empty when no SDK is loaded. */
export interface TraceOrigin {
  traceId?: string;
  traceparent?: string;
}

function originOf(span: SpanContext): TraceOrigin {
  if (!isSpanContextValid(span)) return {};
  const { traceId, spanId, traceFlags } = span;
  return { traceId, traceparent: `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, "0")}` };
}

export function inDelegatingSpan<T>(
  client: Client,
  ids: { key: string; handoffId: string },
  work: (origin: TraceOrigin) => Promise<T>,
): Promise<T> {
  const options = { kind: SpanKind.PRODUCER, attributes: opaqueIds(client, ids.key, ids.handoffId) };
  return tracer().startActiveSpan("waybill delegate", options, (span) =>
    work(originOf(span.spanContext())).finally(() => span.end()),
  );
}

/** Starts work that has no packet, recording the span that delegates it. */
export function delegate(
  client: Client,
  input: Omit<InputOf<"report">, "event" | "traceparent"> & { to: string },
): Promise<Answer> {
  return inDelegatingSpan(
    client,
    { key: input.key, handoffId: input.handoff_id ?? input.key },
    ({ traceId, traceparent }) =>
      client.call("report", {
        ...input,
        event: "delegated",
        trace_id: input.trace_id ?? traceId,
        traceparent,
      }),
  );
}

export interface Received {
  operation_id: string;
  handoff_id: string;
  traceparent?: string | undefined;
}

/** Runs the receiver's work in a span that links to the delegating one, which the ledger has kept across restarts. */
export function inReceivingSpan<T>(client: Client, received: Received, work: () => Promise<T>): Promise<T> {
  const [, traceId, spanId, flags] = received.traceparent?.split("-") ?? [];
  const links =
    traceId && spanId
      ? [{ context: { traceId, spanId, traceFlags: Number.parseInt(flags ?? "0", 16), isRemote: true } }]
      : [];
  const attributes = opaqueIds(client, received.operation_id, received.handoff_id);
  const baggage = Object.entries(attributes).reduce(
    (entries, [name, value]) => entries.setEntry(name, { value }),
    propagation.getActiveBaggage() ?? propagation.createBaggage(),
  );
  const parent = propagation.setBaggage(context.active(), baggage);
  return tracer().startActiveSpan(
    "waybill work",
    { kind: SpanKind.CONSUMER, links, attributes },
    parent,
    async (span) => {
      try {
        return await work();
      } catch (error) {
        // With no message, which could quote the work.
        span.setStatus({ code: SpanStatusCode.ERROR });
        throw error;
      } finally {
        span.end();
      }
    },
  );
}
