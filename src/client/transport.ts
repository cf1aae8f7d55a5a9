import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { causeOf } from "../node/files.ts";
import { isLoopback } from "../node/loopback.ts";
import { OutcomeUnknown, WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import { MINUTE, SECOND } from "../protocol/time.ts";
import { isObject, type JsonObject } from "../protocol/values.ts";

const TRIES = 4;
const SILENCE_MS = 10 * MINUTE;
const LONGEST_PAUSE_MS = 5 * SECOND;
const WORTH_RETRYING = [429, 502, 503, 504];

export interface Exchange {
  method: string;
  path: string;
  headers?: OutgoingHttpHeaders | undefined;
  /** It changes something, so with its answer lost, its outcome is unknown. */
  writes?: boolean | undefined;
  body?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** `buffer` of stream/consumers goes by way of a Blob, which costs more than a small request's parsing. */
const bodyOf = async (response: IncomingMessage) => Buffer.concat(await response.toArray());

const wasConnected = (error: unknown) =>
  ["ECONNRESET", "EPIPE", "ETIMEDOUT"].includes((error as NodeJS.ErrnoException).code ?? "") &&
  (error as NodeJS.ErrnoException).syscall !== "connect";

/** Authenticated requests to one broker. Every request of the API is safe to repeat, so all are retried. */
export class Transport {
  readonly url: string;
  readonly #token: string;

  constructor(url: string, token: string) {
    const parsed = URL.parse(url);
    if (parsed?.protocol !== "https:" && parsed?.protocol !== "http:") {
      throw new WaybillError(
        "bad_url",
        `the broker's address must start with http:// or https://, unlike ${url}`,
      );
    }
    if (parsed.protocol === "http:" && !isLoopback(parsed.hostname) && !process.env.WAYBILL_PRIVATE_NETWORK) {
      const remedy = "use https://, or set WAYBILL_PRIVATE_NETWORK=1 if nobody else can see this network";
      throw new WaybillError(
        "bad_url",
        `a token would cross the network in the clear to ${parsed.host}; ${remedy}`,
      );
    }
    this.url = parsed.origin + parsed.pathname.replace(/\/+$/, "");
    this.#token = token;
  }

  /** The answer's JSON, which may be a refusal. A request that could not run throws. */
  async json(exchange: Exchange): Promise<JsonObject> {
    let mayHaveArrived = false;
    const unknown = (error: unknown) =>
      mayHaveArrived && exchange.writes && error instanceof WaybillError ? new OutcomeUnknown(error) : error;
    for (let attempt = 1; ; attempt++) {
      const backOff = 100 * 2 ** attempt;
      let pauseMs = backOff;
      try {
        const response = await this.#send(exchange);
        const bytes = await bodyOf(response);
        pauseMs = Number(response.headers["retry-after"] ?? 0) * SECOND || backOff;
        // The broker, or a proxy before it, failed at some point of the work.
        mayHaveArrived ||=
          [500, 502, 504].includes(response.statusCode ?? 0) ||
          (response.statusCode === 503 && bytes.includes("commit_unknown"));
        const mayRetry =
          attempt < TRIES && pauseMs <= LONGEST_PAUSE_MS && WORTH_RETRYING.includes(response.statusCode ?? 0);
        if (!mayRetry) return this.#read(response, bytes);
      } catch (error) {
        const isDown = attempt === 1 && (error as NodeJS.ErrnoException).code !== "ECONNRESET";
        if (error instanceof WaybillError || exchange.signal?.aborted) throw unknown(error);
        mayHaveArrived ||= wasConnected(error);
        if (isDown || attempt === TRIES) throw unknown(this.unreachable(error));
      }
      await sleep(pauseMs, undefined, { signal: exchange.signal });
    }
  }

  async stream(exchange: Exchange): Promise<IncomingMessage> {
    const response = await this.#send(exchange).catch((error) => Promise.reject(this.unreachable(error)));
    if (response.statusCode !== 200) this.#read(response, await bodyOf(response));
    return response;
  }

  unreachable(error: unknown): WaybillError {
    const cause = causeOf(error instanceof AggregateError ? error.errors[0] : error);
    return new WaybillError(
      "broker_unreachable",
      `no answer from the broker at ${this.url} (${cause}); is waybill serve running?`,
      { cause: error },
    );
  }

  async #send({ method, path, headers, body, signal }: Exchange): Promise<IncomingMessage> {
    const { request } = await (this.url.startsWith("https:") ? import("node:https") : import("node:http"));
    return new Promise((resolve, reject) => {
      const options = {
        method,
        signal,
        timeout: SILENCE_MS,
        headers: { ...headers, authorization: `Bearer ${this.#token}` },
      };
      const outgoing = request(this.url + path, options, resolve);
      outgoing
        .on("error", reject)
        .on("timeout", () =>
          outgoing.destroy(Object.assign(new Error("it fell silent"), { code: "ETIMEDOUT" })),
        );
      // A refusal can come while the body is on its way, and the rest is then not wanted.
      outgoing.on("response", (response) =>
        response.on("end", () => outgoing.writableFinished || outgoing.destroy()),
      );
      outgoing.end(body);
    });
  }

  #read({ statusCode = 0, headers }: IncomingMessage, bytes: Buffer): JsonObject {
    const body = headers["content-type"]?.startsWith("application/json") ? parseJson(bytes) : undefined;
    if (isObject(body) && (statusCode === 200 || body.decision === "REJECT")) return body;
    const failure = isObject(body) && isObject(body.error) ? body.error : undefined;
    if (failure) throw new WaybillError(String(failure.code), String(failure.message));
    const code = statusCode >= 500 ? "broker_unreachable" : "bad_url";
    throw new WaybillError(code, `${this.url} answered ${statusCode}, and not as a Waybill broker does`);
  }
}
