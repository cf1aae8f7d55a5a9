import type { FastifyReply, FastifyRequest } from "fastify";
import { CONSOLE, OPEN_TO_SESSIONS } from "../api/console.ts";
import { ENDPOINTS } from "../api/endpoints.ts";
import { isHandoffToken, type TokenClaim } from "../api/handoff-token.ts";
import { OPEN_TO_RUNS } from "../api/runs.ts";
import type { Broker } from "../broker/context.ts";
import { type Credentials, notForRuns, unauthorized } from "../broker/handlers.ts";
import { callerOfRun } from "../broker/identity/runs.ts";
import type { HeldConsoleToken } from "../broker/identity/sessions.ts";
import { noteSeen } from "../broker/identity/sightings.ts";
import { WaybillError } from "../protocol/errors.ts";
import { MINUTE } from "../protocol/time.ts";
import { admitHandoffToken } from "./handoff-token.ts";
import { cookieOf, sessionOf } from "./session-cookie.ts";

declare module "fastify" {
  interface FastifyRequest {
    /** The digest of the token that was found good. Requests are counted against it. */
    tokenSha256: string;
    /** Present if a session of the console stood in for that token. */
    session?: HeldConsoleToken;
    /** Present if a handoff token did. */
    handoffClaim?: TokenClaim;
  }
}

const SESSION_ROUTES = new Set([
  "GET /v1/events",
  "GET /v1/receipts",
  // A session that could make links would never have to end.
  ...[...Object.values(CONSOLE), ...OPEN_TO_SESSIONS.map((name) => ENDPOINTS[name])]
    .filter((endpoint) => endpoint !== CONSOLE.link)
    .map(({ method, path }) => `${method} ${path}`),
]);

const RUN_ROUTES = new Set([
  "/mcp",
  "/readyz",
  "/v1/receipts",
  ...OPEN_TO_RUNS.map((name) => ENDPOINTS[name].path),
]);

export function bearerOf(request: FastifyRequest): string {
  const [, token] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "") ?? [];
  if (token === undefined) throw new WaybillError("unauthorized", "the request carries no bearer token");
  return token;
}

async function tokenDigestOf(broker: Broker, request: FastifyRequest): Promise<string> {
  const cookie = request.headers.authorization === undefined ? cookieOf(request) : undefined;
  if (cookie === undefined) {
    const token = bearerOf(request);
    return isHandoffToken(token) ? admitHandoffToken(broker, request, token) : broker.crypto.sha256(token);
  }
  request.session = await sessionOf(broker, request, cookie);
  if (!SESSION_ROUTES.has(`${request.method} ${request.routeOptions.url}`)) {
    throw new WaybillError("not_permitted", "a session of the console may not do this; use the command line");
  }
  return request.session.tokenSha256;
}

/** Runs before any body is read, so a stranger costs the broker one hash and two reads. */
export function requireIdentity(broker: Broker) {
  return async (request: FastifyRequest): Promise<void> => {
    const digest = await tokenDigestOf(broker, request);
    // The second look is for a token that another broker has only just made.
    const cached = await broker.membership.current();
    const membership = cached.nameByToken.has(digest) ? cached : await broker.membership.refresh();
    const isKnown = membership.nameByToken.has(digest);
    const name = membership.nameByToken.get(digest) ?? (await callerOfRun(broker, membership, digest))?.name;
    if (name === undefined) throw unauthorized();
    noteSeen(broker, membership, name);
    if (!isKnown && !RUN_ROUTES.has(request.routeOptions.url ?? "")) throw notForRuns();
    request.tokenSha256 = digest;
  };
}

/** For a request that is about to wait. */
export function hangUpSignal({ raw, request }: FastifyReply): AbortSignal {
  request.standAside?.();
  const hungUp = new AbortController();
  if (raw.destroyed) hungUp.abort();
  else raw.once("close", () => hungUp.abort());
  // A page's stream must be asked for again, so that it ends soon after its session does.
  if (request.session) setTimeout(() => hungUp.abort(), MINUTE).unref();
  return hungUp.signal;
}

export function credentialsOf(request: FastifyRequest, reply: FastifyReply): Credentials {
  const idempotencyKey = request.headers["idempotency-key"]?.toString();
  return { tokenSha256: request.tokenSha256, idempotencyKey, signal: () => hangUpSignal(reply) };
}
