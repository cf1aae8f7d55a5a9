// Requests to a forge's API, whichever it is.
import { hash } from "node:crypto";
import { messageOf } from "../../protocol/errors.ts";
import { reason } from "../../protocol/reasons.ts";
import { MINUTE, SECOND } from "../../protocol/time.ts";
import { EffectRefusal } from "../connector.ts";
import { exchange } from "../exchange.ts";
import type { GitRemoteOptions } from "../git/remote-types.ts";
import { type HttpAnswer, pause, pauseLeft, textOf } from "../outbound/request.ts";
import { refuseEffect } from "../request.ts";

const TIMEOUT_MS = 20 * SECOND;
/** A job's log comes whole. */
const MAX_TEXT_BYTES = 64 * 2 ** 20;
const MAX_JSON_BYTES = 16 * 2 ** 20;
const MAX_CACHED_CHARACTERS = 32 * 2 ** 20;
const MAX_ITEMS = 500;
const MOVED = "the API redirects, so this is in another repository, or the remote's URL is out of date";

/** A remote as its forge's API knows it. */
export interface ForgeAccess {
  /** Names the forge in messages. */
  name?: string;
  api: string;
  owner: string;
  repo: string;
  token(): Promise<string>;
  remote?: Pick<GitRemoteOptions, "url" | "caFile" | "afterDenial">;
  /** The token is a GitHub App's JWT. */
  isApp?: boolean;
  /** Hears of each request that is made. */
  onRequest?(): void;
  /** Makes the plain reads of the repository, in place of `askForge`. */
  read?(route: string, params: object): Promise<ForgeAnswer>;
}

export type ForgeAnswer<T = unknown> =
  | { ok: true; data: T; headers: HttpAnswer["headers"] }
  /** With no status there was no answer, and the request may have arrived unless `wasSent` is false. */
  | { ok: false; status: number | undefined; message: string; wasSent: boolean; retryAfterMs?: number };

/** A list, and what kept it from being whole. */
export interface Partly<T> {
  items: T[];
  unread: string[];
}

interface Asking {
  /** The answer is not JSON. */
  accept?: string;
  /** The path is below the API's root, and not the repository's. */
  isAtRoot?: boolean;
  /** For a log, which is stored elsewhere. Any other redirect could lead to another repository. */
  followsRedirects?: boolean;
}

type Cached = { etag: string; body: string; headers: HttpAnswer["headers"] };
/** The least recently used comes first. */
const cache = new Map<string, Cached>();
let cachedCharacters = 0;

function remember(id: string, entry: Cached): void {
  cachedCharacters += entry.body.length - (cache.get(id)?.body.length ?? 0);
  cache.delete(id);
  cache.set(id, entry);
  for (const [oldest, { body }] of cache) {
    if (cachedCharacters <= MAX_CACHED_CHARACTERS) break;
    cache.delete(oldest);
    cachedCharacters -= body.length;
  }
}

/** A write is never repeated. A read is, while a GitHub App's new token is not known everywhere yet. */
export async function askForge<T>(
  access: ForgeAccess,
  route: string,
  params: object = {},
  asking: Asking = {},
): Promise<ForgeAnswer<T>> {
  const startedAt = Date.now();
  const isRead = route.startsWith("GET");
  if (isRead && access.read && Object.keys(asking).length === 0)
    return access.read(route, params) as Promise<ForgeAnswer<T>>;
  for (let isFirst = true; ; isFirst = false) {
    // A read risks a kept connection of any age, since a new one costs more round trips than the read itself.
    const mayBeStale = isRead && isFirst;
    const answer = await askOnce<T>(access, route, params, asking, mayBeStale ? Infinity : undefined);
    if (mayBeStale && !answer.ok && answer.status === undefined && answer.wasSent) continue;
    const status = answer.ok || answer.retryAfterMs !== undefined ? 0 : (answer.status ?? 0);
    const isDenied = (isRead ? [401, 403, 404] : [403]).includes(status);
    const mayPass = isDenied && (await access.remote?.afterDenial?.(status, startedAt).catch(() => false));
    if (!mayPass || !isRead) return answer;
  }
}

/** Nothing is sent while a rate limit lasts. A read is conditional where it can be. */
async function askOnce<T>(
  access: ForgeAccess,
  route: string,
  params: object,
  { accept, isAtRoot, followsRedirects }: Asking,
  maxIdleMs: number | undefined,
): Promise<ForgeAnswer<T>> {
  const { api, owner, repo, remote, isApp } = access;
  const token = await access.token().catch((error) => {
    throw error instanceof EffectRefusal
      ? error
      : refuseEffect("broker_credentials_missing", messageOf(error));
  });
  const [method = "", path = ""] = route.split(" ");
  const place = api.replace(/\/+$/, "") + (isAtRoot ? "" : isApp ? "/app" : `/repos/${owner}/${repo}`);
  const query = method === "GET" ? String(new URLSearchParams(params as Record<string, string>)) : "";
  const url = place + path + (query && `?${query}`);
  const id = method === "GET" && !accept ? hash("sha256", `${token} ${url}`) : undefined;
  const cached = id === undefined ? undefined : cache.get(id);
  const headers = {
    accept: accept ?? "application/json",
    "content-type": "application/json",
    "user-agent": "waybill",
    authorization: `${isApp ? "bearer" : "token"} ${token}`,
    ...(cached && { "if-none-match": cached.etag }),
  };
  access.onRequest?.();
  const answer = await exchange(
    {
      ...{ method, url, headers, remote, place, timeoutMs: TIMEOUT_MS },
      body: method === "GET" ? undefined : JSON.stringify(params),
      ...(maxIdleMs && { maxIdleMs }),
      follows: followsRedirects ? "any origin" : undefined,
    },
    (answer) => textOf(answer, accept ? MAX_TEXT_BYTES : MAX_JSON_BYTES),
  );
  const { status, retryAfterMs } = answer;
  if (status === undefined) {
    const { cause: message, mayHaveArrived: wasSent } = answer;
    return { ok: false, status, message, wasSent, retryAfterMs: wasSent ? undefined : retryAfterMs };
  }
  const whole = status === 304 && cached ? cached : answer;
  const body = token ? whole.body.replaceAll(token, "[secret removed]") : whole.body;
  const data = accept && status < 300 ? body : jsonIn(body);
  if (status < 300 || whole === cached) {
    if (data === undefined && method === "GET")
      return { ok: false, status, message: "the answer is not whole JSON", wasSent: true };
    const etag = whole.headers.etag;
    if (id !== undefined && typeof etag === "string") remember(id, { etag, body, headers: whole.headers });
    return { ok: true, data, headers: whole.headers };
  }
  const said = [data?.message || `HTTP ${status}`, JSON.stringify(data?.errors)].filter(Boolean).join(": ");
  const message = status < 400 ? MOVED : said.slice(0, 500).toWellFormed();
  if (status !== 403 && status !== 429) return { ok: false, status, message, wasSent: true };
  if (!retryAfterMs) pause(place, pauseFor(answer.headers, status === 429 || /rate limit/i.test(message)));
  return { ok: false, status, message, wasSent: true, retryAfterMs: pauseLeft(place) };
}

/** GitHub's rule where it gives no `retry-after`: the reset of a spent allowance, else at least a minute. */
function pauseFor(headers: HttpAnswer["headers"], isLimited: boolean): number {
  if (headers["x-ratelimit-remaining"] !== "0") return isLimited ? MINUTE : 0;
  return Math.max(SECOND, Number(headers["x-ratelimit-reset"]) * SECOND - Date.now());
}

/** JSON can spell half a character, which nothing here could sign or store. */
function jsonIn(body: string) {
  const mend = (_: string, value: unknown) => (typeof value === "string" ? value.toWellFormed() : value);
  try {
    return JSON.parse(body, /\\ud[89a-f]/i.test(body) ? mend : undefined);
  } catch {
    return undefined;
  }
}

/** For asking what a host is. Undefined if it answers, and not with JSON. */
export async function probe<T>(access: ForgeAccess, path: string): Promise<T | undefined> {
  const answer = await askForge<T>(access, `GET ${path}`, {}, { isAtRoot: true });
  if (answer.ok) return answer.data;
  const { status = 503, retryAfterMs } = answer;
  if ([502, 503, 504].includes(status) || retryAfterMs !== undefined) throw unreadable(access, answer);
  return undefined;
}

/** A fault that may pass is `request_failed`, and one that will not is `forge_read_refused`. */
export function unreadable({ name = "The forge" }: ForgeAccess, answer: ForgeAnswer & { ok: false }) {
  const { status = 500, message, retryAfterMs } = answer;
  const mayPass = status < 300 || status >= 500 || status === 408 || retryAfterMs !== undefined;
  const code =
    status === 401 ? "broker_credentials_missing" : mayPass ? "request_failed" : "forge_read_refused";
  return new EffectRefusal(reason(code, `${name} cannot be read: ${message}`), retryAfterMs);
}

/** One thing, which `convert` puts in Waybill's terms. Undefined if it is not there. */
export async function readOne<Raw, T>(
  access: ForgeAccess,
  path: string,
  convert: (raw: Raw) => T,
  asking?: Asking,
): Promise<T | undefined> {
  const answer = await askForge<Raw>(access, `GET ${path}`, {}, asking);
  if (answer.ok) return converted(access, () => convert(answer.data));
  if (answer.status === 404 || answer.status === 410) return undefined;
  throw unreadable(access, answer);
}

function converted<T>({ name = "The forge" }: ForgeAccess, convert: () => T): T {
  try {
    return convert();
  } catch {
    throw refuseEffect("request_failed", `${name} cannot be read: the answer is not what its API describes`);
  }
}

/** `convert` takes a page. The next is read only when it is wanted, and as long as the forge links to one. */
export async function* readPages<Raw, T>(
  access: ForgeAccess,
  path: string,
  params: object,
  convert: (page: Raw) => T[],
): AsyncGenerator<T> {
  for (let page = 1; ; page++) {
    const answer = await askForge<Raw>(access, `GET ${path}`, page > 1 ? { ...params, page } : params);
    if (!answer.ok) throw unreadable(access, answer);
    yield* converted(access, () => convert(answer.data));
    if (!String(answer.headers.link).includes('rel="next"')) return;
  }
}

export async function firstOf<T>(items: AsyncIterable<T>, most: number): Promise<T[]> {
  const first: T[] = [];
  for await (const item of items) if (first.push(item) >= most) break;
  return first;
}

/** Reads lists one after another, as GitHub asks. One that the token may not read is named, and the rest are given. */
export async function gather<T>(lists: Record<string, AsyncIterable<T>>): Promise<Partly<T>> {
  const whole: Partly<T> = { items: [], unread: [] };
  for (const [what, list] of Object.entries(lists)) {
    try {
      const items = await firstOf(list, MAX_ITEMS + 1);
      if (items.length > MAX_ITEMS) whole.unread.push(`Only the first ${MAX_ITEMS} ${what} were read.`);
      whole.items.push(...items.slice(0, MAX_ITEMS));
    } catch (error) {
      if (!(error instanceof EffectRefusal) || error.reason.code !== "forge_read_refused") throw error;
      whole.unread.push(`The ${what} were not read. ${error.message}`);
    }
  }
  return whole;
}
