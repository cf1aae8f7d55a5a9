import { parse, serialize } from "cookie";
import type { FastifyRequest } from "fastify";
import { CSRF_HEADER } from "../api/console.ts";
import type { Broker } from "../broker/context.ts";
import { findConsoleToken, type HeldConsoleToken } from "../broker/identity/sessions.ts";
import { WaybillError } from "../protocol/errors.ts";
import { SECOND } from "../protocol/time.ts";

/** Browsers keep one jar for all of a host's ports, so each broker's cookie has a name of its own. */
const cookieName = ({ headers }: FastifyRequest) =>
  `waybill_${/:(\d+)$/.exec(headers.host ?? "")?.[1] ?? "session"}`;

/**
 * A session's secret is in two halves. Scripts cannot read the cookie. Other servers on the same host are
 * sent the cookie, and other pages can make the browser send it, but neither has the header.
 */
export const sessionSecret = (cookie: string, csrf: string) => `${cookie}.${csrf}`;

export const secretSent = ({ headers }: FastifyRequest, cookie: string) =>
  sessionSecret(cookie, String(headers[CSRF_HEADER]));

export function sessionCookie(
  request: FastifyRequest,
  origin: string,
  value: string,
  lifetimeMs: number,
): string {
  const secure = origin.startsWith("https:");
  const options = {
    httpOnly: true,
    sameSite: "strict",
    path: "/",
    secure,
    maxAge: lifetimeMs / SECOND,
  } as const;
  return serialize(cookieName(request), value, options);
}

export function cookieOf(request: FastifyRequest): string | undefined {
  return parse(request.headers.cookie ?? "")[cookieName(request)];
}

/** Refuses a request that is for another host, or that another page made. */
export function assertFromPage({ method, headers }: FastifyRequest, origin: string): void {
  if (headers.host !== new URL(origin).host) {
    throw new WaybillError(
      "not_permitted",
      `this sign-in holds only at ${origin}; a proxy must pass the Host header on`,
    );
  }
  // Browsers name the origin on every request but a page's own GET.
  if (headers.origin !== origin && (method !== "GET" || headers.origin !== undefined)) {
    throw new WaybillError("not_permitted", `the request does not come from the console at ${origin}`);
  }
}

export async function sessionOf(
  broker: Broker,
  request: FastifyRequest,
  cookie: string,
): Promise<HeldConsoleToken> {
  const session = await findConsoleToken(broker, "session", secretSent(request, cookie));
  if (!session)
    throw new WaybillError("unauthorized", "you are not signed in; waybill console prints a link");
  assertFromPage(request, session.origin);
  return session;
}
