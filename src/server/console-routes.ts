import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import staticFiles from "@fastify/static";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { CONSOLE, type ConsoleInput, type ConsoleName, type ConsoleOutput } from "../api/console.ts";
import type { Endpoint } from "../api/endpoint.ts";
import type { Broker, Request } from "../broker/context.ts";
import { asCaller } from "../broker/handlers.ts";
import { assertSeesAll } from "../broker/identity/admin.ts";
import { resumeWithPasskey } from "../broker/identity/passkey-resume.ts";
import { describeSession, enrol } from "../broker/identity/passkeys.ts";
import { endSession, type HeldConsoleToken, link, listSessions } from "../broker/identity/sessions.ts";
import { agents } from "../broker/queries/agents.ts";
import { Away } from "../broker/queries/away/away.ts";
import { landed, landedFile } from "../broker/queries/away/content.ts";
import { ChainCheck } from "../broker/queries/chain-check.ts";
import { receiptPage } from "../broker/queries/chain-view.ts";
import { agentsOf } from "../broker/queries/former.ts";
import { RecentRefusals } from "../broker/queries/recent-refusals.ts";
import { Search } from "../broker/queries/search.ts";
import { viewFor } from "../broker/queries/stops.ts";
import { TrendBook } from "../broker/queries/trends/book.ts";
import { endSessions } from "../decide/admin/sessions.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { isObject } from "../protocol/values.ts";
import { malformed } from "./api-routes.ts";
import { credentialsOf, requireIdentity } from "./authenticate.ts";
import { sessionCookie } from "./session-cookie.ts";
import { addSignInRoutes } from "./sign-in-routes.ts";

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

type ConsoleHandlers = {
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

function handlersFor(broker: Broker): ConsoleHandlers {
  const search = new Search(broker.ledger);
  const away = new Away(broker);
  const chain = new ChainCheck(broker);
  const trends = new TrendBook(broker.ledger);
  const refusals = new RecentRefusals(broker.ledger);
  return {
    agents: (request, input) => agents(request, input, refusals),
    resumeWithPasskey,
    link: (request, input, { tokenSha256 }) => link(request, input, tokenSha256),
    session: (request, _input, http) => describeSession(request, requireSession(http)),
    signOut(_request, _input, http, reply) {
      const { id, origin } = requireSession(http);
      reply.header("set-cookie", sessionCookie(http, origin, "", 0));
      return broker.ledger.submit(endSessions, { sessionIds: [id] });
    },
    sessions: (request, _input, { session }) => listSessions(request, session),
    endSession,
    enrol: (request, input, http) => enrol(request, input, requireSession(http)),
    async search(request, input) {
      const found = await search.find(input);
      // If this fails, the next search meets the same fault and reports it.
      if (found.searched_back_to) search.readAhead().catch(() => {});
      return {
        ...found,
        operations: await Promise.all(found.operations.map((each) => viewFor(request, each))),
      };
    },
    receiptPage: (_request, input) => receiptPage(broker, input),
    unseenCount: (request) => away.count(request),
    unseen: (request, input) => away.list(request, input),
    markSeen: (request, input) => away.markSeen(request, input),
    landed,
    landedFile,
    chain: () => chain.status(),
    checkChain: () => chain.again(),
    trends: async (request, input) => trends.over(input, await agentsOf(request)),
  };
}

function addRoute<N extends ConsoleName>(
  app: FastifyInstance,
  broker: Broker,
  handlers: ConsoleHandlers,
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

/** The page's files hold nothing of any ledger, and are all that the console serves to a stranger. */
async function pageRoutes(app: FastifyInstance): Promise<void> {
  const packageRoot = dirname(createRequire(import.meta.url).resolve("waybill/package.json"));
  app.addHook("onRequest", async (_request, reply) => void reply.headers(PAGE_HEADERS));
  await app.register(staticFiles, { root: join(packageRoot, "dist/web/console"), wildcard: false });
}

export async function consoleRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const handlers = handlersFor(broker);
  for (const name of Object.keys(CONSOLE) as ConsoleName[]) addRoute(app, broker, handlers, name);
  addSignInRoutes(app, broker);
  await app.register(pageRoutes);
}
