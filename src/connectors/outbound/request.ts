// Every HTTP request that the broker makes. Nothing here sends one twice.
import { unescape as decoded } from "node:querystring";
import { Readable } from "node:stream";
import type { Dispatcher } from "undici";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import { type Route, withConnection } from "./connections.ts";

const MAX_REDIRECTS = 5;
const LONGEST_PAUSE_MS = 60 * MINUTE;

export interface Outgoing extends Route {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string | Uint8Array | AsyncIterable<Uint8Array> | undefined;
  /** What a `Retry-After` holds back. By default, this URL. */
  place?: string;
  /** Where a GET may be redirected to. The `authorization` header never leaves its origin. */
  follows?: "same origin" | "any origin";
  /** Called once there is a connection, before the first byte. Until then nothing was sent, nor is if it throws. */
  onSending?: () => void;
}

/** `url` is where redirects have led. */
export type HttpAnswer = Dispatcher.ResponseData & { url: URL };

const pausedUntil = new Map<string, number>();

/** How much longer this process sends nothing to a place. */
export function pauseLeft(place: string): number | undefined {
  const left = (pausedUntil.get(place) ?? 0) - Date.now();
  return left > 0 ? left : undefined;
}

export function pause(place: string, ms: number): void {
  for (const other of pausedUntil.keys()) if (!pauseLeft(other)) pausedUntil.delete(other);
  if (ms > 0) pausedUntil.set(place, Date.now() + Math.min(ms, LONGEST_PAUSE_MS));
}

/** As in git, a % that begins no escape stands for itself. */
export const loginIn = ({ username, password }: URL) => [decoded(username), decoded(password)] as const;

/** `read` must take the whole body or throw, since the connection is then kept. */
export async function request<T>(
  outgoing: Outgoing,
  read: (answer: HttpAnswer) => Promise<T>,
  redirects = 0,
): Promise<T> {
  const { method, body, timeoutMs, follows, place = outgoing.url } = outgoing;
  const left = pauseLeft(place);
  if (left) throw new Error(`it has asked for a pause, which ends in ${Math.ceil(left / SECOND)} s`);
  const url = new URL(outgoing.url);
  const headers = Object.fromEntries(
    Object.entries(outgoing.headers).map(([name, value]) => [name.toLowerCase(), value]),
  );
  if (url.username || url.password)
    headers.authorization ??= `Basic ${Buffer.from(loginIn(url).join(":")).toString("base64")}`;
  const outcome = await withConnection(url, outgoing, async (connection) => {
    const answer = await connection.compose(beforeSending(outgoing.onSending)).request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers,
      body: typeof body === "object" && !(body instanceof Uint8Array) ? Readable.from(body) : body,
      idempotent: false,
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
    const { location, "retry-after": after } = answer.headers;
    if (after && [403, 429, 503].includes(answer.statusCode))
      pause(place, Number(after) * SECOND || Date.parse(String(after)) - Date.now());
    const next =
      location && /^30[12378]$/.test(String(answer.statusCode)) && URL.parse(String(location), url.href);
    const isAllowed =
      next && (next.origin === url.origin || (follows === "any origin" && keepsTls(url, next)));
    if (!isAllowed || !follows || method !== "GET" || redirects === MAX_REDIRECTS)
      return { result: await read({ ...answer, url }) };
    await answer.body.dump();
    if (next.origin !== url.origin) delete headers.authorization;
    return next;
  });
  if (!(outcome instanceof URL)) return outcome.result;
  return request({ ...outgoing, url: outcome.href, headers }, read, redirects + 1);
}

const keepsTls = (from: URL, to: URL) => to.protocol === "https:" || to.protocol === from.protocol;

function beforeSending(listener?: () => void): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) => {
    const start = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (...args) => {
      start?.(...args);
      listener?.();
    };
    return dispatch(options, handler);
  };
}

export async function textOf({ body }: HttpAnswer, maxBytes: number): Promise<string> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of body) {
    bytes += piece.length;
    if (bytes > maxBytes) throw new Error(`the answer is over ${maxBytes / 2 ** 20} MiB`);
    pieces.push(piece);
  }
  return Buffer.concat(pieces).toString();
}
