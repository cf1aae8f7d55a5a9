import type { FastifyRequest } from "fastify";
import { filesTooLarge, type Uploads } from "../broker/work/uploads.ts";
import { giveWay, inOwnTurn } from "../node/give-way.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import { liftFiles } from "./lift-files.ts";

/** Of a body, apart from the content of its files. */
export const BODY_LIMIT = 2.5 * 1024 * 1024;
const SMALL_BODY_BYTES = 64 * 1024;

/** A parser's time and memory go by the number of values, and a body has room for a million. */
const MAX_VALUES = 50_000;
const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = Buffer.from('"\\,[{');

export const isLarge = (body: Buffer) => body.length > SMALL_BODY_BYTES;

function assertFewValues(body: Buffer): void {
  let values = 0;
  let inString = false;
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += byte === BACKSLASH ? 1 : 0;
    else if ((byte === COMMA || byte === BRACKET || byte === BRACE) && ++values > MAX_VALUES)
      throw new WaybillError(
        "request_too_large",
        `the request is over the limit of ${MAX_VALUES} JSON values`,
      );
  }
}

/** Large bodies that arrive together are parsed one after another, with other requests between them. */
export async function parseBody(body: Buffer): Promise<unknown> {
  if (!isLarge(body)) return parse(body);
  return inOwnTurn(() => {
    assertFewValues(body);
    return parse(body);
  });
}

function parse(body: Buffer): unknown {
  try {
    return body.length === 0 ? {} : parseJson(body);
  } catch (error) {
    throw new WaybillError("request_malformed", `the body cannot be read: ${messageOf(error)}`);
  }
}

/** Reads a body whose files go to `uploads`. Each file's digest stands in place of its base64. */
export async function readBodyWithFiles(
  { raw, headers }: FastifyRequest,
  uploads: Uploads,
): Promise<unknown> {
  if (Number(headers["content-length"]) > BODY_LIMIT + (uploads.limit * 4) / 3)
    throw filesTooLarge(uploads.limit);
  const rest: Buffer[] = [];
  let bytes = 0;
  try {
    // A refusal must leave the connection open, for its answer.
    for await (const part of liftFiles(raw.iterator({ destroyOnReturn: false }), () => uploads.begin())) {
      bytes += part.length;
      if (bytes > BODY_LIMIT)
        throw new WaybillError(
          "request_too_large",
          `apart from its files, the request is over the limit of ${BODY_LIMIT} bytes`,
        );
      rest.push(part);
      // Looking for files reads every byte outside them, so a long stretch of that is paced too.
      if (bytes > SMALL_BODY_BYTES) await giveWay();
    }
  } catch (error) {
    throw raw.destroyed && !raw.complete
      ? new WaybillError("request_malformed", "the body was cut short")
      : error;
  }
  return parseBody(Buffer.concat(rest));
}
