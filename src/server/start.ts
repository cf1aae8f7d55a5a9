import type { AddressInfo } from "node:net";
import rateLimit from "@fastify/rate-limit";
import Fastify, { type FastifyBaseLogger, type FastifyInstance } from "fastify";
import { pino } from "pino";
import { Notifier } from "../broker/background/notifier.ts";
import type { Broker } from "../broker/context.ts";
import { Home } from "../broker/home/home.ts";
import { DEFAULT_PORT, limitsOf } from "../broker/home/settings.ts";
import { openBroker } from "../broker/open.ts";
import { writeProbe } from "../broker/queries/readiness.ts";
import { assertGitVersion } from "../connectors/git/remote.ts";
import { causeOf, readText } from "../node/files.ts";
import { isLoopback } from "../node/loopback.ts";
import { WaybillError } from "../protocol/errors.ts";
import { printableJson } from "../protocol/printable.ts";
import { MINUTE, SECOND } from "../protocol/time.ts";
import { limitRequestsUnderWay } from "./admission.ts";
import { agentRoutes } from "./agent-routes.ts";
import { apiRoutes } from "./api-routes.ts";
import { requireIdentity } from "./authenticate.ts";
import { BODY_LIMIT } from "./bodies.ts";
import { consoleRoutes } from "./console-routes.ts";
import { answerFailure } from "./errors.ts";
import { gitRoutes } from "./git/routes.ts";
import { metricsRoute } from "./metrics.ts";
import { renewalRoutes } from "./renewal-routes.ts";
import { streamRoutes } from "./stream-routes.ts";

const SILENCE_MS = 10 * MINUTE;
const DRAIN_MS = 30 * SECOND;

export interface ServerOptions {
  home: string;
  /** These override the home's settings. Port 0 picks a free one. */
  host?: string | undefined;
  port?: number | undefined;
  behindProxy?: boolean | undefined;
  logLevel?: string | undefined;
  clock?: (() => number) | undefined;
}

export interface Server {
  url: string;
  broker: Broker;
  /** Takes no new request, lets those under way finish, and then closes the ledger. */
  stop(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const home = new Home(options.home);
  const { settings } = home;
  const { host = settings.host ?? "127.0.0.1", port = settings.port ?? DEFAULT_PORT } = options;
  if (!isLoopback(host) && !settings.tls && !(options.behindProxy ?? settings.behind_proxy)) {
    const remedy = "set tls in waybill.json, or pass --behind-proxy if a proxy ends TLS";
    throw new WaybillError(
      "listen_unsafe",
      `tokens would cross the network in the clear on ${host}; ${remedy}`,
    );
  }
  await assertGitVersion();
  // Otherwise the first call to an upstream would hold up every other request while this loads.
  await import("undici");
  const log = pino(
    { level: options.logLevel ?? "info", base: undefined, hooks: { streamWrite: printableJson } },
    process.stderr,
  );
  const broker = await openBroker(home, { log, clock: options.clock });
  try {
    const app = await buildApp(broker, log);
    await broker.start();
    await app.listen({ host, port }).catch((cause) => {
      throw new WaybillError(
        "listen_failed",
        `cannot listen on ${host}:${port}: ${causeOf(cause)}; choose another with --port`,
        { cause },
      );
    });
    const address = app.server.address() as AddressInfo;
    const url = `${settings.tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${address.port}`;
    broker.url = url;
    // Its links need the address.
    const notifier = new Notifier(broker);
    notifier.start();
    async function stop(): Promise<void> {
      broker.watchers.close();
      const sweep = setInterval(() => app.server.closeIdleConnections(), 50);
      const patience = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS);
      await Promise.all([app.close(), notifier.stop()]);
      clearInterval(sweep);
      clearTimeout(patience);
      await broker.close();
    }
    return { url, broker, stop };
  } catch (error) {
    await broker.close();
    throw error;
  }
}

/** The limiter's windows end by the wall clock. This in their key starts new ones when that is set back. */
const minutesClockWasSet = () =>
  Math.round((Date.now() - performance.timeOrigin - performance.now()) / MINUTE);

async function buildApp(broker: Broker, log: FastifyBaseLogger): Promise<FastifyInstance> {
  const { home } = broker;
  const { tls } = home.settings;
  const app = Fastify({
    https: tls
      ? { cert: readText(home.path(tls.cert_file), "the certificate"), key: home.secret(tls.key_file) }
      : null,
    loggerInstance: log,
    // The chain is the record of what was asked. A line for each request would add only a place to leak.
    logController: new Fastify.LogController({ disableRequestLogging: true }),
    childLoggerFactory: (logger) => logger,
    bodyLimit: BODY_LIMIT,
    connectionTimeout: SILENCE_MS,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: answerFailure,
  }) as unknown as FastifyInstance;
  app.decorateRequest("tokenSha256", "");
  app.setErrorHandler(answerFailure);
  app.addHook("onRequest", (_request, reply, done) => {
    reply.header("cache-control", "no-store").header("x-content-type-options", "nosniff");
    // Nothing is judged by a time that is about to be taken back. If the step fails, reads still work.
    if (broker.ledger.isAheadOfClock)
      broker.ledger.keepTime().then(
        () => done(),
        () => done(),
      );
    else done();
  });

  limitRequestsUnderWay(app);
  const max = limitsOf(home.settings).requestsPerMinute;
  await app.register(rateLimit, {
    max,
    timeWindow: MINUTE,
    hook: "preParsing",
    keyGenerator: (request) => `${request.tokenSha256} ${minutesClockWasSet()}`,
    addHeadersOnExceeding: {
      "x-ratelimit-limit": false,
      "x-ratelimit-remaining": false,
      "x-ratelimit-reset": false,
    },
    errorResponseBuilder: () =>
      new WaybillError(
        "rate_limited",
        `over the limit of ${max} requests a minute (limits.requests_per_minute)`,
      ),
  });

  app.get("/healthz", { config: { rateLimit: false } }, async () => ({ ok: true }));
  const probe = writeProbe(broker.ledger);
  app.get("/readyz", { onRequest: requireIdentity(broker) }, async () => {
    const { seq } = await broker.ledger.head();
    await probe();
    return { ok: true, seq, broker: home.settings.broker };
  });
  app.setNotFoundHandler(async (request, reply) => {
    // A person who mistyped the console's address. Where the console is depends on any proxy, so there is no link.
    if (request.method === "GET" && request.headers.accept?.startsWith("text/html")) {
      const advice = "Run `waybill console` for a link to the Waybill console.";
      return reply
        .code(404)
        .type("text/plain; charset=utf-8")
        .send(`There is no page at this address. ${advice}\n`);
    }
    await requireIdentity(broker)(request);
    throw new WaybillError("not_found", "there is no such route");
  });
  for (const routes of [
    apiRoutes,
    renewalRoutes,
    gitRoutes,
    streamRoutes,
    metricsRoute,
    agentRoutes,
    consoleRoutes,
  ])
    await app.register(routes, { broker });
  return app;
}
