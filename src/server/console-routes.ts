import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import staticFiles from "@fastify/static";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { CONSOLE, type ConsoleInput, type ConsoleName, type ConsoleOutput, SIGN_IN } from "../api/console.ts";
import type { Endpoint } from "../api/endpoint.ts";
import type { Broker, Request } from "../broker/context.ts";
import { asCaller } from "../broker/handlers.ts";
import { assertSeesAll } from "../broker/identity/admin.ts";
import { describeSession, enrol } from "../broker/identity/passkeys.ts";
import { findConsoleToken, type HeldConsoleToken, link } from "../broker/identity/sessions.ts";
import { chainWatch, receiptPage } from "../broker/queries/chain-view.ts";
import { Search } from "../broker/queries/search.ts";
import { TrendBook } from "../broker/queries/trends.ts";
import { endSession, SESSION_LIFETIME_MS, spendLink } from "../decide/admin/sessions.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { isObject } from "../protocol/values.ts";
import { malformed } from "./api-routes.ts";
import { bearerOf, credentialsOf, requireIdentity } from "./authenticate.ts";
import { assertFromPage, sessionCookie, sessionSecret } from "./session-cookie.ts";

const BODY_LIMIT = 32 * 1024;

const PAGE_HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
};

type Handlers = {
  [N in ConsoleName]: (
    request: Request,
    input: ConsoleInput<N>,
    http: FastifyRequest,
    reply: FastifyReply,
  ) => Promise<ConsoleOutput<N>>;
};

function requireSession({ session }: FastifyRequest): HeldConsoleToken {
  if (session) return session;
  throw new WaybillError("not_permitted", "this is for a session of the console, and not for a bearer token");
}

function handlersFor(broker: Broker): Handlers {
  const search = new Search(broker.ledger);
  const trends = new TrendBook(broker.ledger);
  return {
    link: (request, input, { tokenSha256 }) => link(request, input, tokenSha256),
    session: (request, _input, http) => describeSession(request, requireSession(http)),
    signOut(_request, _input, http, reply) {
      const { id, origin } = requireSession(http);
      reply.header("set-cookie", sessionCookie(http, origin, "", 0));
      return broker.ledger.submit(endSession, { sessionId: id });
    },
    enrol: (request, input, http) => enrol(request, input, requireSession(http)),
    search: (_request, input) => search.find(input),
    receiptPage: (_request, input) => receiptPage(broker, input),
    chain: chainWatch(broker),
    trends: (_request, input) => trends.over(input),
  };
}

function addRoute<N extends ConsoleName>(
  app: FastifyInstance,
  broker: Broker,
  handlers: Handlers,
  name: N,
): void {
  const { method, path, input: schema }: Endpoint = CONSOLE[name];
  app.route({
    method,
    url: path,
    bodyLimit: BODY_LIMIT,
    onRequest: requireIdentity(broker),
    async handler(http, reply) {
      const input = parseWith(
        schema,
        method === "GET" ? http.query : (http.body ?? {}),
        malformed,
      ) as ConsoleInput<N>;
      const output = await asCaller(broker, credentialsOf(http, reply), (request) => {
        assertSeesAll(request, "the console");
        return handlers[name](request, input, http, reply);
      });
      return reply.code(isObject(output) && output.decision === "REJECT" ? 409 : 200).send(output);
    },
  });
}

function addSignIn(app: FastifyInstance, broker: Broker): void {
  const spent = () => new WaybillError("unauthorized", "this link has been used or has expired");
  async function linkOf(request: FastifyRequest): Promise<HeldConsoleToken> {
    const found = await findConsoleToken(broker, "sign_in", bearerOf(request));
    if (!found || !(await broker.membership.refresh()).nameByToken.has(found.tokenSha256)) throw spent();
    assertFromPage(request, found.origin);
    request.tokenSha256 = found.tokenSha256;
    return found;
  }
  const onRequest = async (request: FastifyRequest) => void (await linkOf(request));
  app.post(SIGN_IN.path, { onRequest, bodyLimit: BODY_LIMIT }, async (request, reply) => {
    const { id: linkId, origin } = await linkOf(request);
    const half = () => randomBytes(24).toString("base64url");
    const [cookie, csrf] = [half(), half()];
    const sessionId = broker.crypto.sha256(sessionSecret(cookie, csrf));
    if (!(await broker.ledger.submit(spendLink, { linkId, sessionId }))) throw spent();
    return reply
      .header("set-cookie", sessionCookie(request, origin, cookie, SESSION_LIFETIME_MS))
      .send({ csrf });
  });
}

/** The page's files hold nothing of any ledger, and are all that the console serves to a stranger. */
async function pageRoutes(app: FastifyInstance): Promise<void> {
  const packageRoot = dirname(createRequire(import.meta.url).resolve("waybill/package.json"));
  app.addHook("onRequest", async (_request, reply) => void reply.headers(PAGE_HEADERS));
  await app.register(staticFiles, { root: join(packageRoot, "dist/web/console"), wildcard: false });
}

export async function consoleRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const handlers = handlersFor(broker);
  for (const name of Object.keys(CONSOLE) as ConsoleName[]) addRoute(app, broker, handlers, name);
  addSignIn(app, broker);
  await app.register(pageRoutes);
}
