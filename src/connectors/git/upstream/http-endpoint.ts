// One repository's address, for smart HTTP (gitprotocol-http).
import { messageOf } from "../../../protocol/errors.ts";
import { EffectRefusal } from "../../connector.ts";
import { type HttpAnswer, type Outgoing, pauseLeft, request, textOf } from "../../outbound/request.ts";
import { PktReader } from "../pkt-line.ts";
import { refuse } from "../refusal.ts";
import type { GitRemoteOptions } from "../remote-types.ts";
import { type HttpCredential, readCredential } from "./http-credential.ts";

const MAX_EXPLANATION_BYTES = 16_384;
// Some hosts speak smart HTTP only to an agent whose name starts like this.
const USER_AGENT = "git/2.38.0 (waybill)";
const IF_TRUSTED = "if that may have the credential, make it the remote's URL";

/** An answer that is not git's protocol. The message holds the upstream's own explanation. */
export class StatusError extends Error {
  readonly status: number;
  /** The repository's address, if this is a redirect that was not followed. */
  readonly movedTo: string | undefined;

  constructor({ statusCode, headers, url }: HttpAnswer, explanation: string) {
    super(`HTTP ${statusCode} ${explanation}`);
    this.status = statusCode;
    const next = statusCode < 400 && headers.location && URL.parse(String(headers.location), url.href);
    this.movedTo = next ? addressOf(next) : undefined;
  }
}

export interface Call extends Pick<Outgoing, "body" | "maxIdleMs" | "onSending"> {
  service: "git-upload-pack" | "git-receive-pack";
  credential: HttpCredential;
  headers?: Record<string, string>;
}

export type SmartHttpEndpoint = <T>(call: Call, read: (answer: PktReader) => Promise<T>) => Promise<T>;

/** A call with no body asks for the greeting. As in git, only that follows redirects, and the rest go where it ended. */
export function endpointOf(remote: GitRemoteOptions, signal?: AbortSignal): SmartHttpEndpoint {
  const route = { remote, signal, place: remote.url, timeoutMs: remote.limits.timeoutMs };
  let movedTo: string | undefined;
  return ({ service, credential, ...call }, read) => {
    const address = addressOf(new URL(remote.url));
    const type = `application/x-${service}-${call.body ? "result" : "advertisement"}`;
    const headers = {
      "user-agent": USER_AGENT,
      "cache-control": "no-cache",
      ...(call.body && { "content-type": `application/x-${service}-request`, accept: type }),
      ...call.headers,
      ...credential.headers,
    };
    const target = call.body
      ? { method: "POST", url: `${movedTo ?? address}/${service}` }
      : { method: "GET", url: `${address}/info/refs?service=${service}` };
    return request({ ...call, ...route, ...target, headers, follows: "same origin" }, async (answer) => {
      if (answer.statusCode !== 200) throw new StatusError(answer, await explanationIn(answer));
      if (!String(answer.headers["content-type"]).startsWith(type))
        throw new StatusError(answer, "from something that is not a git smart HTTP server");
      if (!call.body) movedTo = addressOf(answer.url);
      const lines = new PktReader(answer.body);
      const result = await read(lines);
      await lines.drain();
      return result;
    });
  };
}

const addressOf = (url: URL) => url.origin + url.pathname.replace(/(\/info\/refs)?\/*$/, "");

/** A web page explains nothing in one line, and half a text could hold half a credential, which scrubbing would miss. */
async function explanationIn(answer: HttpAnswer): Promise<string> {
  if (answer.headers["content-type"]?.includes("html")) return "";
  return textOf(answer, MAX_EXPLANATION_BYTES).catch(() => "");
}

/** A read, made again for as long as a credential that renews itself may yet be taken. Throws an `EffectRefusal`. */
export async function withCredential<T>(
  remote: GitRemoteOptions,
  read: (credential: HttpCredential) => Promise<T>,
): Promise<T> {
  for (const startedAt = Date.now(); ; ) {
    const credential = await readCredential(remote);
    try {
      return await read(credential);
    } catch (error) {
      if (!(error instanceof StatusError && (await remote.afterDenial?.(error.status, startedAt))))
        throw toReadRefusal(error, credential, remote);
    }
  }
}

/** For a request that cannot have changed the upstream. */
export function toReadRefusal(
  error: unknown,
  { scrub }: HttpCredential,
  { url }: GitRemoteOptions,
): EffectRefusal {
  if (error instanceof EffectRefusal) return error;
  const { status, movedTo } = error instanceof StatusError ? error : {};
  const cause = scrub(movedTo ? `it redirects to ${movedTo}; ${IF_TRUSTED}` : messageOf(error));
  return status === 401 || status === 403
    ? refuse("broker_credentials_missing", `the upstream denies the broker access: ${cause}`, pauseLeft(url))
    : refuse("remote_unreachable", `cannot reach the upstream: ${cause}`, pauseLeft(url));
}
