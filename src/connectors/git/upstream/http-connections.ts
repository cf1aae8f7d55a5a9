import { Readable } from "node:stream";
import { createSecureContext, type SecureContext } from "node:tls";
import type { Dispatcher, EnvHttpProxyAgent } from "undici";
import { readText } from "../../../node/files.ts";
import type { GitRemoteOptions } from "../remote-types.ts";

const KEPT_CONNECTIONS = 8;
const KEEP_MS = 60_000;
/** No server or middlebox drops a connection as idle this soon after answering on it. */
const SURELY_OPEN_MS = 500;

export type HttpResponse = Dispatcher.ResponseData;

export interface HttpRequest {
  url: URL;
  headers: Record<string, string>;
  /** Makes it a POST. An iterable is first read when there is a connection to write it to. */
  body?: Uint8Array | AsyncIterable<Uint8Array> | undefined;
  /** It cannot be repeated, so it does not risk a connection that may have gone stale. */
  isOnceOnly?: boolean;
}

/**
 * Kept connections, each lent to one request at a time, so that the age of each is known.
 * Nothing here repeats a request or follows a redirect.
 */
export class Connections {
  readonly #options: GitRemoteOptions;
  readonly #all = new Set<Dispatcher>();
  #idle: { connection: Dispatcher; since: number }[] = [];
  #isClosed = false;
  #trust: SecureContext | undefined;

  constructor(options: GitRemoteOptions) {
    this.#options = options;
  }

  async exchange<T>(request: HttpRequest, read: (response: HttpResponse) => Promise<T>): Promise<T> {
    const { url, headers, body } = request;
    // It takes longer to load than most commands take to run.
    const { EnvHttpProxyAgent: Agent } = await import("undici");
    const connection = this.#borrow(request) ?? this.#open(url, Agent);
    try {
      const response = await connection.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: body ? "POST" : "GET",
        headers,
        body: body instanceof Uint8Array ? body : body ? Readable.from(body) : null,
        idempotent: false,
      });
      const result = await read(response);
      this.#idle.push({ connection, since: performance.now() });
      for (const oldest of this.#idle.splice(0, this.#idle.length - KEPT_CONNECTIONS))
        this.#drop(oldest.connection);
      return result;
    } catch (error) {
      // Whatever broke this one has likely broken the others.
      this.#drop(connection);
      for (const idle of this.#idle.splice(0)) this.#drop(idle.connection);
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#all].map((connection) => this.#drop(connection)));
  }

  #borrow({ isOnceOnly }: HttpRequest): Dispatcher | undefined {
    if (this.#isClosed) throw new Error("the broker is stopping");
    const latest = this.#idle.at(-1);
    if (latest === undefined || (isOnceOnly && performance.now() - latest.since > SURELY_OPEN_MS)) {
      return undefined;
    }
    this.#idle.pop();
    return latest.connection;
  }

  #open(url: URL, Agent: typeof EnvHttpProxyAgent): Dispatcher {
    const { caFile = process.env.GIT_SSL_CAINFO || process.env.SSL_CERT_FILE, limits } = this.#options;
    if (caFile && url.protocol === "https:") {
      this.#trust ??= createSecureContext({ ca: readText(caFile, "the certificate authorities") });
    }
    const tls = { timeout: limits.timeoutMs, secureContext: this.#trust };
    const proxy = proxyFor(url);
    const connection = new Agent({
      httpProxy: proxy,
      httpsProxy: proxy,
      proxyTunnel: url.protocol === "https:",
      connect: tls,
      proxyTls: tls,
      connections: 1,
      allowH2: false,
      keepAliveTimeout: KEEP_MS,
      keepAliveMaxTimeout: KEEP_MS,
      headersTimeout: limits.timeoutMs,
      bodyTimeout: limits.timeoutMs,
    });
    this.#all.add(connection);
    return connection;
  }

  async #drop(connection: Dispatcher): Promise<void> {
    this.#all.delete(connection);
    await connection.destroy().catch(() => {});
  }
}

/** The variables that git reads, with its default scheme. The agent applies `no_proxy` itself. */
function proxyFor({ protocol }: URL): string {
  const names = [`${protocol.slice(0, -1)}_proxy`, "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);
  const proxy = names.map((name) => process.env[name]).find(Boolean) ?? "";
  return proxy === "" || proxy.includes("://") ? proxy : `http://${proxy}`;
}
