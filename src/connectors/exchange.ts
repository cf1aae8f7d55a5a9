import { causeOf } from "../node/files.ts";
import { type HttpAnswer, type Outgoing, pauseLeft, request, textOf } from "./outbound/request.ts";

const MAX_BODY_BYTES = 4 * 2 ** 20;

/** A redirect, a refusal of our credential or a server's own trouble is no word on what was asked. */
const saysNothing = (status: number) => /^(3..|401|403|408|425|429|5..)$/.test(String(status));

export type Exchanged = { retryAfterMs?: number | undefined } & (
  | { status: number; headers: HttpAnswer["headers"]; body: string }
  | { status: undefined; cause: string; mayHaveArrived: boolean }
);

/**
 * One request and its whole answer, all within its time limit. A write gets a new connection: a kept one that had
 * gone stale would make it unknown whether anything was sent.
 */
export async function exchange(
  outgoing: Outgoing,
  read = (answer: HttpAnswer) => textOf(answer, MAX_BODY_BYTES),
): Promise<Exchanged> {
  const signal = AbortSignal.timeout(outgoing.timeoutMs);
  let mayHaveArrived = false;
  const onSending = () => {
    mayHaveArrived = true;
  };
  const maxIdleMs = outgoing.method === "GET" ? undefined : 0;
  const exchanged = await request({ maxIdleMs, ...outgoing, signal, onSending }, async (answer) => ({
    status: answer.statusCode,
    headers: answer.headers,
    body: await read(answer),
  })).catch((error) => ({
    status: undefined,
    cause: signal.aborted ? "timed out" : causeOf(error),
    mayHaveArrived,
  }));
  return { ...exchanged, retryAfterMs: pauseLeft(outgoing.place ?? outgoing.url) };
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
