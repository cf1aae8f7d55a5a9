import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { OutputOf } from "../api/endpoints.ts";
import { LONGEST_WAIT_SECONDS } from "../api/work.ts";
import type { BrokerReceipt } from "../lifecycle/announcement.ts";
import { readLines } from "../node/lines.ts";
import { WaybillError } from "../protocol/errors.ts";
import { SECOND } from "../protocol/time.ts";
import { type CallOptions, type Client, queryOf } from "./client.ts";

export const isOutage = (error: unknown) =>
  !(error instanceof WaybillError) ||
  ["broker_unreachable", "overloaded", "rate_limited"].includes(error.code);

export interface Patience extends CallOptions {
  /** By default there is no end to the wait. */
  timeoutMs?: number | undefined;
}

/** Repeats a long poll until it gives a final answer. Once the broker has answered, its restarts are sat out. */
export async function poll<T>(
  ask: (seconds: number) => Promise<T>,
  isFinal: (answer: T) => boolean,
  patience: Patience,
): Promise<T> {
  const end = Date.now() + (patience.timeoutMs ?? Number.POSITIVE_INFINITY);
  let answer = await ask(0);
  while (!isFinal(answer) && Date.now() < end) {
    const askedAt = Date.now();
    try {
      answer = await ask(Math.min(LONGEST_WAIT_SECONDS, Math.max(0, end - askedAt) / SECOND));
    } catch (error) {
      if (!isOutage(error) || patience.signal?.aborted || Date.now() >= end) throw error;
    }
    const pauseMs = isFinal(answer) ? 0 : Math.min(end, askedAt + SECOND / 2) - Date.now();
    if (pauseMs > 0) await sleep(pauseMs, undefined, { signal: patience.signal });
  }
  return answer;
}

/** Waits until nothing that the work asked for is pending, or there is news of it. */
export function waitFor(
  client: Client,
  key: string,
  options: Patience & { claimToken?: string | undefined } = {},
): Promise<OutputOf<"wait">> {
  let after: number | undefined;
  async function ask(seconds: number) {
    const answer = await client.call(
      "wait",
      { key, claim_token: options.claimToken, seconds, after },
      options,
    );
    if (answer.decision === "PENDING") after ??= answer.operation.notice?.receipt ?? 0;
    return answer;
  }
  return poll(ask, ({ decision }) => decision !== "PENDING", options);
}

export async function receiptsOf(client: Client, key: string): Promise<BrokerReceipt[]> {
  const receipts: BrokerReceipt[] = [];
  for await (const lines of readLines(await client.receipts({ key }), "the receipts")) {
    for (const { text } of lines) receipts.push(JSON.parse(text));
  }
  return receipts;
}

/** Every receipt that the caller may see, as it is written. It resumes by itself, missing and repeating none. */
export async function* followReceipts(
  client: Client,
  { key, after, signal }: CallOptions & { key?: string | undefined; after?: number | undefined } = {},
): AsyncGenerator<BrokerReceipt> {
  let seq = after;
  let hasConnected = false;
  while (!signal?.aborted) {
    try {
      const input = await client.transport.stream({
        method: "GET",
        path: `/v1/events${queryOf({ key, after: seq })}`,
        signal,
      });
      hasConnected = true;
      try {
        for await (const line of createInterface({ input })) {
          if (line.startsWith("id: ")) seq ??= Number(line.slice(4));
          if (!line.startsWith("data: ")) continue;
          const receipt: BrokerReceipt = JSON.parse(line.slice(6));
          seq = receipt.seq;
          yield receipt;
        }
      } finally {
        input.destroy();
      }
    } catch (error) {
      if (!signal?.aborted && !(hasConnected && isOutage(error))) throw error;
    }
    await sleep(SECOND / 2, undefined, { signal }).catch(() => {});
  }
}
