// The broker's way to a server: through which proxy, trusting which authorities, and on which connection.
import { existsSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import type { Dispatcher } from "undici";
import { readText } from "../../node/files.ts";
import { isLoopback } from "../../node/loopback.ts";

const KEPT_CONNECTIONS = 64;
const KEEP_MS = 60_000;
/** No server or middlebox drops a connection as idle this soon after answering on it. */
export const SURELY_OPEN_MS = 500;

export interface Route {
  /** The git remote that the request is made for, if any. */
  remote?: { url: string; caFile?: string | undefined } | undefined;
  /** For connecting, and for each silence after that. */
  timeoutMs: number;
  /** A connection that has been idle for this long is not used. By default, only one that is surely open is. */
  maxIdleMs?: number;
  signal?: AbortSignal;
}

/** `since` is by the monotonic clock, which stands still while the machine sleeps, and `wallSince` is not. */
let idle: { key: string; connection: Dispatcher; since: number; wallSince: number }[] = [];
/** By their certificates, since reading Node's roots holds up the broker for tens of milliseconds. */
const contexts = new Map<string, SecureContext>();

function wayTo(url: URL, { remote, timeoutMs }: Route) {
  const isRemote = URL.parse(remote?.url ?? "")?.origin === url.origin;
  const proxy = proxyFor(url, isRemote);
  return {
    isRemote,
    proxy,
    key: JSON.stringify([url.origin, proxy, remote?.url, remote?.caFile, timeoutMs]),
  };
}

/** Whether a read would find a connection that is kept. */
export function hasIdleConnection(url: URL, route: Route): boolean {
  const { key } = wayTo(url, route);
  return idle.some((kept) => kept.key === key && Date.now() - kept.wallSince < KEEP_MS);
}

/** Each connection is lent to one request at a time, so that its age is known. */
export async function withConnection<T>(
  url: URL,
  { remote, timeoutMs, maxIdleMs = SURELY_OPEN_MS, signal }: Route,
  use: (connection: Dispatcher) => Promise<T>,
): Promise<T> {
  const { isRemote, proxy, key } = wayTo(url, { remote, timeoutMs });
  const latest = idle.findLast((kept) => kept.key === key);
  idle = idle.filter((kept) => kept !== latest);
  // After a sleep, the network may have forgotten a connection, and a request on it would wait in silence.
  const isFresh =
    latest && performance.now() - latest.since < maxIdleMs && Date.now() - latest.wallSince < KEEP_MS;
  if (!isFresh) drop(latest?.connection);
  const connection = isFresh
    ? latest.connection
    : await open(
        proxy,
        url.protocol === "https:" ? trustFor(remote?.caFile, isRemote) : undefined,
        timeoutMs,
      );
  // A request's own signal would not end it while it is still connecting.
  const abandon = () => drop(connection, signal?.reason);
  signal?.addEventListener("abort", abandon);
  try {
    signal?.throwIfAborted();
    const result = await use(connection);
    if (!signal?.aborted) idle.push({ key, connection, since: performance.now(), wallSince: Date.now() });
    if (idle.length > KEPT_CONNECTIONS) drop(idle.shift()?.connection);
    return result;
  } catch (error) {
    // Whatever broke this one has likely broken the others.
    for (const kept of [{ key, connection }, ...idle]) if (kept.key === key) drop(kept.connection);
    idle = idle.filter((kept) => kept.key !== key);
    throw error instanceof AggregateError ? error.errors[0] : error;
  } finally {
    signal?.removeEventListener("abort", abandon);
  }
}

const drop = (connection?: Dispatcher, why: Error | null = null) => connection?.destroy(why).catch(() => {});

async function open(proxy: string, trust: SecureContext | undefined, timeout: number): Promise<Dispatcher> {
  // It takes longer to load than most commands take to run.
  const { EnvHttpProxyAgent, Pool } = await import("undici");
  return new EnvHttpProxyAgent({
    httpProxy: proxy,
    httpsProxy: proxy,
    // Only plain HTTP is relayed. TLS always has a tunnel.
    proxyTunnel: false,
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: timeout }),
    connect: { timeout, secureContext: trust },
    proxyTls: { timeout, secureContext: trust },
    connections: 1,
    allowH2: false,
    keepAliveTimeout: KEEP_MS,
    keepAliveMaxTimeout: KEEP_MS,
  });
}

/**
 * A proxy reads all of a plain HTTP request, its credential too. So it is given only those to a git remote, by
 * the variable that sends git itself there. Undici applies `no_proxy`.
 */
function proxyFor({ protocol, hostname }: URL, isRemote: boolean): string {
  const isSecure = protocol === "https:";
  if (isLoopback(hostname) || !(isSecure || isRemote)) return "";
  const names = isSecure ? ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"] : ["http_proxy"];
  const name = names.find((name) => process.env[name]);
  if (!name) return "";
  const proxy = String(process.env[name]).replace(/^(?!.*:\/\/)/, "http://");
  if (/^(https?|socks5?):$/.test(URL.parse(proxy)?.protocol ?? "")) return proxy;
  throw new Error(`${name} must be an http, https or socks5 URL`);
}

/** As in git, one file is all that a remote's own host is trusted by. Elsewhere, every file adds to Node's roots. */
function trustFor(caFile: string | undefined, isRemote: boolean): SecureContext | undefined {
  const { GIT_SSL_CAINFO, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const first = caFile || GIT_SSL_CAINFO || SSL_CERT_FILE;
  if (!first) return undefined;
  const shared = [GIT_SSL_CAINFO, SSL_CERT_FILE, NODE_EXTRA_CA_CERTS].filter(
    (file) => file && existsSync(file),
  );
  const read = (file: string | undefined) => (file ? [readText(file, "the certificate authorities")] : []);
  const ca = isRemote ? read(first) : [...rootCertificates, ...[caFile, ...new Set(shared)].flatMap(read)];
  const context = contexts.get(ca.join()) ?? createSecureContext({ ca });
  contexts.set(ca.join(), context);
  return context;
}
