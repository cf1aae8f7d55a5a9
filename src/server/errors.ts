import { PassThrough } from "node:stream";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { WaybillError } from "../protocol/errors.ts";
import { printableJson, printableLines } from "../protocol/printable.ts";
import { SECOND } from "../protocol/time.ts";
import { own } from "../protocol/values.ts";

const STATUS_OF: Record<string, number> = {
  request_malformed: 400,
  registry_malformed: 400,
  unauthorized: 401,
  not_permitted: 403,
  not_found: 404,
  operation_unknown: 404,
  name_taken: 409,
  request_too_large: 413,
  rate_limited: 429,
  overloaded: 503,
  commit_unknown: 503,
  ledger_unavailable: 503,
};

/** How long a caller may go on sending a body that has been refused. */
const LINGER_MS = 30 * SECOND;

export interface Failure {
  status: number;
  code: string;
  message: string;
}

/** What a caller is told. The cause of a fault in the broker itself goes only to its log. */
export function failureOf(error: unknown, request: FastifyRequest): Failure {
  if (error instanceof WaybillError) {
    const status = own(STATUS_OF, error.code);
    if (status !== undefined) return { status, code: error.code, message: error.message };
  }
  const { statusCode = 500, message, code } = error as FastifyError;
  if (statusCode === 413) {
    return {
      status: 413,
      code: "request_too_large",
      message: `the request is over the limit of ${request.routeOptions.bodyLimit} bytes`,
    };
  }
  if (statusCode < 500) return { status: statusCode, code: "request_malformed", message };
  request.log.error({ route: request.routeOptions.url, code, cause: message }, "a request failed");
  const cause = error instanceof WaybillError ? error.code : "broker_error";
  return {
    status: 500,
    code: cause,
    message: `the broker could not finish the request (${cause}); its log has the cause`,
  };
}

export function answerFailure(error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const { status, code, message } = failureOf(error, request);
  if (status === 503) reply.header("retry-after", "1");
  // Git prints a plain text answer, and nothing of any other.
  if (/^\/(git|repos)\//.test(request.url))
    return reply
      .code(status)
      .type("text/plain")
      .send(`waybill: ${printableLines(message)}\n`);
  const body = printableJson(JSON.stringify({ error: { code, message } }));
  const isStillSending = request.tokenSha256 && request.method === "POST" && !request.raw.complete;
  return reply
    .code(status)
    .type("application/json")
    .send(isStillSending ? lingering(body, reply) : body);
}

/**
 * Gives the whole answer at once, and ends it only when the rest of the request has been read and thrown away.
 * To close sooner would break the pipe of a caller that is still writing, before it had read why.
 */
function lingering(body: string, reply: FastifyReply): PassThrough {
  const { raw } = reply.request;
  const answer = new PassThrough();
  reply.header("content-length", Buffer.byteLength(body));
  answer.write(body);
  const patience = setTimeout(() => raw.destroy(), LINGER_MS);
  answer.once("close", () => clearTimeout(patience));
  raw.once("end", () => answer.end()).resume();
  return answer;
}
