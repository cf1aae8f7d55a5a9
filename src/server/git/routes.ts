import { pipeline, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Broker } from "../../broker/context.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { toRefusal } from "../../connectors/git/refusal.ts";
import type { GitRemote } from "../../connectors/git/remote-types.ts";
import { readPushRequest } from "../../connectors/git/serve/receive-pack.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { malformed } from "../api-routes.ts";
import { bearerOf, hangUpSignal } from "../authenticate.ts";
import { failureOf } from "../errors.ts";
import { claimGateway } from "./access.ts";
import type { Gateway } from "./gateway.ts";
import { lfsRoutes } from "./lfs.ts";
import { awaitingEnd, lastWords } from "./push.ts";
import { decideRefs } from "./refs.ts";
import { refusingRoutes } from "./refusing-routes.ts";
import { situated } from "./situation.ts";
import { listSubmodules, submoduleGateway } from "./submodules.ts";
import { ticketlessGateway } from "./ticketless.ts";

const ROOTS = ["/git/:key/:remote", "/repos/:remote"].flatMap((root) => [root, `${root}/modules/:module`]);
const PROGRESS_MS = 2 * SECOND;

function bodyOf({ raw, headers }: FastifyRequest): Readable {
  // A failure of either stream reaches the reader through the last one.
  return headers["content-encoding"] === "gzip" ? pipeline(raw, createGunzip(), () => {}) : raw;
}

const protocolOf = (request: FastifyRequest) => request.headers["git-protocol"]?.toString();

/** A connection that waits for the mirror is silent through no fault of the client's, so it is not timed meanwhile. */
async function untimed<T>({ socket }: FastifyRequest, waiting: Promise<T>): Promise<T> {
  const { timeout = 0 } = socket;
  socket.setTimeout(0);
  return waiting.finally(() => socket.setTimeout(timeout));
}

/** Lines of JSON until the mirror is built. The building goes on if nobody reads them. */
async function* mirrorNews(broker: Broker, gateway: Gateway, git: GitRemote): AsyncGenerator<string> {
  const building = git.ensureMirror().then(
    () => "built" as const,
    (error) => toRefusal(error).reason,
  );
  while (!broker.watchers.isClosed) {
    const end = await Promise.race([building, sleep(PROGRESS_MS, undefined, { ref: false })]);
    if (end === "built") return;
    if (end) {
      await gateway.refuse("fetch", end);
      return yield `${JSON.stringify({ refusal: `${end.code}: ${end.message}` })}\n`;
    }
    yield `${JSON.stringify({ progress: git.mirrorProgress() ?? "Checking what it has" })}\n`;
  }
}

/** Git sends a password only once it has been asked for one. */
function tokenOf(request: FastifyRequest, reply: FastifyReply): string {
  const { authorization } = request.headers;
  if (authorization === undefined) reply.header("www-authenticate", 'Basic realm="waybill"');
  const [, basic] = /^Basic +(\S+)$/i.exec(authorization ?? "") ?? [];
  if (basic === undefined) return bearerOf(request);
  return Buffer.from(basic, "base64")
    .toString()
    .replace(/^[^:]*:/, "");
}

/** A URL that names a handoff takes its claim token. One that names only the remote takes an agent's token or a run's. */
async function gatewayFor(broker: Broker, request: FastifyRequest, reply: FastifyReply): Promise<Gateway> {
  const { key, remote: named = "" } = request.params as Record<string, string | undefined>;
  const remote = named.replace(/\.git$/, "");
  const digest = broker.crypto.sha256(key === undefined ? tokenOf(request, reply) : bearerOf(request));
  // A 401 would have git ask for a password, and an agent would hang there.
  const gateway =
    key === undefined
      ? await ticketlessGateway(broker, remote, digest).catch((error) => {
          const isUnknown = error instanceof WaybillError && error.code === "unauthorized";
          throw isUnknown ? new WaybillError("not_permitted", error.message) : error;
        })
      : await claimGateway(broker, key, remote, digest);
  if (!gateway)
    throw new WaybillError(
      "not_permitted",
      "this token does not belong to a claim of that handoff. To get one that does, claim the work again",
    );
  request.tokenSha256 = digest;
  return gateway;
}

/** The broker as an ordinary git remote. */
export async function gitRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const gateways = new WeakMap<FastifyRequest, Gateway>();
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));

  async function onRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    gateways.set(request, await gatewayFor(broker, request, reply));
  }

  /** Finding a submodule reads the upstream, so it comes after the limits on requests. */
  async function gatewayOf(request: FastifyRequest): Promise<Gateway> {
    const gateway = gateways.get(request);
    if (!gateway) throw new Error("a git request was not authenticated");
    const { module } = request.params as { module?: string };
    return module === undefined ? gateway : submoduleGateway(broker, gateway, module.replace(/\.git$/, ""));
  }

  const shared = { broker, roots: ROOTS, onRequest, gatewayOf };
  await app.register(lfsRoutes, shared);

  // These refusals come before git has sent anything, when it still prints the body of an error.
  const route = refusingRoutes(app, shared, {
    isWrite: ({ url }) => url.endsWith("git-receive-pack"),
    fail: (reply, status, text) => reply.code(status).type("text/plain").send(`${text}\n`),
  });

  route("GET", "mirror", async (gateway, _request, reply) => {
    const news = mirrorNews(broker, gateway, gateway.readable());
    return reply.type("application/x-ndjson").send(Readable.from(news, { objectMode: false }));
  });

  route("GET", "clone-pack", async (gateway, request, reply) => {
    const body = await untimed(request, gateway.readable().clonePack());
    return reply.type("application/octet-stream").send(body ?? Buffer.alloc(0));
  });

  route("GET", "submodules", async (gateway, request, reply) => {
    // This one is read by Waybill's client, and not by git.
    return untimed(request, listSubmodules(broker, gateway)).then(
      (submodules) => ({ submodules }),
      (error) => {
        if (!(error instanceof EffectRefusal)) throw error;
        return reply.code(error.reason.state === "retryable" ? 502 : 403).send({ error: error.reason });
      },
    );
  });

  route("GET", "info/refs", async (gateway, request, reply) => {
    const { service } = request.query as { service?: unknown };
    if (service !== "git-upload-pack" && service !== "git-receive-pack")
      throw malformed("only git's smart protocol is served");
    const body =
      service === "git-upload-pack"
        ? await untimed(request, gateway.readable().advertiseFetch(protocolOf(request)))
        : Buffer.from(await untimed(request, gateway.advertisePush()));
    return reply.type(`application/x-${service}-advertisement`).send(body);
  });

  route("POST", "git-upload-pack", async (gateway, request, reply) => {
    const serving = gateway.readable().serveFetch(bodyOf(request), protocolOf(request), gateway.opensForge);
    const body = await untimed(request, serving);
    return reply.type("application/x-git-upload-pack-result").send(body);
  });

  route("POST", "git-receive-pack", async (gateway, request, reply) => {
    const push = await readPushRequest(bodyOf(request));
    reply.type("application/x-git-receive-pack-result");
    if (!push) return reply.send(Buffer.alloc(0));
    // Git hides the body of an error here, so even the broker's own failure goes as a refusal of the refs.
    const decided = await decideRefs(gateway, push, (error) => ({
      ...failureOf(error, request),
      decision: "FAILED",
    }));
    await push.drain();
    const answers = await situated(broker, gateway, decided, push.options.includes("wait"));
    const isStaged = answers.some(({ answer }) => answer.decision === "STAGED");
    if (!isStaged || !push.options.includes("wait")) return reply.send(lastWords(push, answers));
    return reply.send(
      Readable.from(awaitingEnd(broker, push, answers, hangUpSignal(reply)), { objectMode: false }),
    );
  });
}
