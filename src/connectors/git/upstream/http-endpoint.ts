// One repository's address, credential and connections, for smart HTTP (gitprotocol-http).
import { messageOf } from "../../../protocol/errors.ts";
import { EffectRefusal } from "../../connector.ts";
import { PktReader } from "../pkt-line.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { Connections, type HttpRequest, type HttpResponse } from "./http-connections.ts";
import { type HttpCredential, readCredential } from "./http-credential.ts";

const DISCOVERY = "/info/refs?service=git-upload-pack";
const MAX_REDIRECTS = 5;
const MAX_EXPLANATION_BYTES = 16_384;
// Some hosts speak smart HTTP only to an agent whose name starts like this.
const USER_AGENT = "git/2.38.0 (waybill)";

/** An answer that is not git's protocol. The message holds the upstream's own explanation. */
export class StatusError extends Error {
  readonly status: number;
  readonly location: string | undefined;

  constructor({ statusCode, headers }: HttpResponse, explanation: string) {
    super(`HTTP ${statusCode} ${explanation}`);
    this.status = statusCode;
    this.location = statusCode >= 300 && statusCode < 400 ? headers.location?.toString() : undefined;
  }
}

export interface Call extends Omit<HttpRequest, "url" | "headers"> {
  credential: HttpCredential;
  headers?: Record<string, string>;
}

type Read<T> = (answer: PktReader) => Promise<T>;

export class Endpoint {
  readonly #options: GitRemoteOptions;
  readonly #connections: Connections;
  /** Where redirects have led, if anywhere. */
  #movedTo: string | undefined;

  constructor(options: GitRemoteOptions) {
    this.#options = options;
    this.#connections = new Connections(options);
  }

  credential(): Promise<HttpCredential> {
    return readCredential(this.#configured(), this.#options.credential);
  }

  /** The upstream's greeting. As in git, this request alone follows redirects, and later ones go where it ended. */
  async discover<T>(call: Call, read: Read<T>): Promise<T> {
    let url = new URL(addressOf(this.#configured()) + DISCOVERY);
    for (let redirects = 0; ; redirects++) {
      try {
        const result = await this.#exchange(url, "git-upload-pack-advertisement", call, read);
        this.#movedTo = addressOf(url).replace(/\/info\/refs$/, "");
        return result;
      } catch (error) {
        if (!(error instanceof StatusError) || !error.location || redirects === MAX_REDIRECTS) throw error;
        const next = new URL(error.location, url);
        if (next.origin !== url.origin) {
          const moved = call.credential.scrub(addressOf(next).replace(/\/info\/refs$/, ""));
          throw refuse(
            "remote_unreachable",
            `the upstream redirects to another origin, ${moved}; if it may have the credential, make that the remote's URL`,
          );
        }
        url = next;
      }
    }
  }

  post<T>(service: "git-upload-pack" | "git-receive-pack", call: Call, read: Read<T>): Promise<T> {
    const url = new URL(`${this.#movedTo ?? addressOf(this.#configured())}/${service}`);
    const headers = {
      "content-type": `application/x-${service}-request`,
      accept: `application/x-${service}-result`,
      ...call.headers,
    };
    return this.#exchange(url, `${service}-result`, { ...call, headers }, read);
  }

  close(): Promise<void> {
    return this.#connections.close();
  }

  #configured(): URL {
    if (!URL.canParse(this.#options.url)) throw refuse("remote_unreachable", "the remote's URL is malformed");
    return new URL(this.#options.url);
  }

  #exchange<T>(url: URL, type: string, { credential, ...call }: Call, read: Read<T>): Promise<T> {
    const headers = {
      "user-agent": USER_AGENT,
      "cache-control": "no-cache",
      ...call.headers,
      ...credential.headers,
    };
    return this.#connections.exchange({ ...call, url, headers }, async (response) => {
      const isGit = response.headers["content-type"]?.toString().startsWith(`application/x-${type}`);
      if (response.statusCode !== 200) throw new StatusError(response, await explanationIn(response));
      if (!isGit) throw new StatusError(response, "from something that is not a git smart HTTP server");
      const answer = new PktReader(response.body);
      const result = await read(answer);
      await answer.drain();
      return result;
    });
  }
}

const addressOf = (url: URL) => url.origin + url.pathname.replace(/\/+$/, "");

/** Git shows a body only if it is plain text; a web page explains nothing in one line. */
async function explanationIn({ headers, body }: HttpResponse): Promise<string> {
  if (headers["content-type"]?.includes("html")) return "";
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of body) {
      bytes += chunk.length;
      // Half an explanation could hold half a credential, which scrubbing would miss.
      if (bytes > MAX_EXPLANATION_BYTES) return "";
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  } catch {
    return "";
  }
}

export function causeOf(error: unknown): string {
  return error instanceof AggregateError ? error.errors.map(messageOf).join(", ") : messageOf(error);
}

/** For a request that cannot have changed the upstream. */
export function toReadRefusal(error: unknown, { scrub }: HttpCredential): EffectRefusal {
  if (error instanceof EffectRefusal) return error;
  return error instanceof StatusError && [401, 403].includes(error.status)
    ? refuse("broker_credentials_missing", `the upstream denies the broker access: ${scrub(error.message)}`)
    : refuse("remote_unreachable", `cannot reach the upstream: ${scrub(causeOf(error))}`);
}
