import type { FastifyReply, FastifyRequest } from "fastify";
import type { Broker } from "../broker/context.ts";
import { type Credentials, unauthorized } from "../broker/handlers.ts";
import { WaybillError } from "../protocol/errors.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** The digest of the token that was found good. Requests are counted against it. */
    tokenSha256: string;
  }
}

export function bearerOf(request: FastifyRequest): string {
  const [, token] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "") ?? [];
  if (token === undefined) throw new WaybillError("unauthorized", "the request carries no bearer token");
  return token;
}

/** Runs before any body is read, so a stranger costs the broker one hash. */
export function requireIdentity(broker: Broker) {
  return async (request: FastifyRequest): Promise<void> => {
    const digest = broker.crypto.sha256(bearerOf(request));
    // The second look is for a token that another broker has only just made.
    const isKnown =
      (await broker.roster.current()).nameByToken.has(digest) ||
      (await broker.roster.refresh()).nameByToken.has(digest);
    if (!isKnown) throw unauthorized();
    request.tokenSha256 = digest;
  };
}

export function hangUpSignal({ raw }: FastifyReply): AbortSignal {
  const hungUp = new AbortController();
  if (raw.destroyed) hungUp.abort();
  else raw.once("close", () => hungUp.abort());
  return hungUp.signal;
}

export function credentialsOf(request: FastifyRequest, reply: FastifyReply): Credentials {
  const idempotencyKey = request.headers["idempotency-key"]?.toString();
  return { tokenSha256: request.tokenSha256, idempotencyKey, signal: () => hangUpSignal(reply) };
}
