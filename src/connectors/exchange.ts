import { once } from "node:events";
import { type IncomingHttpHeaders, request as requestHttp } from "node:http";
import { request as requestHttps } from "node:https";
import { causeOf } from "../node/files.ts";

const MAX_BODY_BYTES = 4 * 2 ** 20;

/** A redirect, a refusal of our credential or a server's own trouble is no word on what was asked. */
export const saysNothing = (status: number) => /^(3..|401|403|408|425|429|5..)$/.test(String(status));

export interface Outgoing {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string | undefined;
  timeoutMs: number;
}

export type Exchanged =
  | { status: number; headers: IncomingHttpHeaders; body: string }
  | { status: undefined; cause: string; mayHaveArrived: boolean };

/**
 * One request on a connection of its own, with no redirect and no retry. A kept connection that had gone stale
 * would make it unknown whether anything was sent; on a new one that is certain until it connects.
 */
export async function exchange({ method, url, headers, body, timeoutMs }: Outgoing): Promise<Exchanged> {
  const isSecure = url.startsWith("https:");
  const signal = AbortSignal.timeout(timeoutMs);
  let mayHaveArrived = false;
  try {
    const outgoing = (isSecure ? requestHttps : requestHttp)(url, { method, headers, signal, agent: false });
    outgoing.on("error", () => {});
    outgoing.once("socket", (socket) =>
      socket.once(isSecure ? "secureConnect" : "connect", () => {
        mayHaveArrived = true;
      }),
    );
    const [response] = await once(outgoing.end(body), "response");
    const pieces: Buffer[] = [];
    let bytes = 0;
    for await (const piece of response) {
      bytes += piece.length;
      if (bytes > MAX_BODY_BYTES) throw new Error("the answer is over 4 MiB");
      pieces.push(piece);
    }
    return { status: response.statusCode, headers: response.headers, body: Buffer.concat(pieces).toString() };
  } catch (error) {
    const cause = signal.aborted
      ? "timed out"
      : causeOf(error instanceof AggregateError ? error.errors[0] : error);
    return { status: undefined, cause, mayHaveArrived };
  }
}

export interface Condition {
  status?: number | undefined;
  contains?: string | undefined;
}

/** Whether an answer meets a condition, or why that cannot be told. */
export function judgeAnswer(
  answer: Exchanged,
  { status = 200, contains }: Condition,
): { holds: boolean | undefined; cause: string } {
  if (answer.status === undefined) return { holds: undefined, cause: answer.cause };
  if (answer.status !== status)
    return {
      holds: saysNothing(answer.status) ? undefined : false,
      cause: `the answer was ${answer.status}`,
    };
  return {
    holds: contains === undefined || answer.body.includes(contains),
    cause: "the answer lacks the expected text",
  };
}
