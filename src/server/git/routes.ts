import { pipeline, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { describeReasons } from "../../api/wording.ts";
import type { Broker } from "../../broker/context.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { requireRemote } from "../../connectors/git/connector.ts";
import { toRefusal } from "../../connectors/git/refusal.ts";
import type { GitRemote } from "../../connectors/git/remote-types.ts";
import { pushAdvertisement, readPushRequest } from "../../connectors/git/serve/receive-pack.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { SECOND } from "../../protocol/time.ts";
import { malformed } from "../api-routes.ts";
import { bearerOf, hangUpSignal } from "../authenticate.ts";
import { failureOf } from "../errors.ts";
import { finishedFault, type GitAccess, gitAccess, landedCommits, refuseGit } from "./access.ts";
import { awaitingEnd, decidePush, lastWords } from "./push.ts";

const ROOT = "/git/:key/:remote";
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
async function* mirrorNews(broker: Broker, access: GitAccess, git: GitRemote): AsyncGenerator<string> {
  const building = git.ensureMirror().then(
    () => "built" as const,
    (error) => toRefusal(error).reason,
  );
  while (!broker.watchers.isClosed) {
    const end = await Promise.race([building, sleep(PROGRESS_MS, undefined, { ref: false })]);
    if (end === "built") return;
    if (end) {
      await refuseGit(broker, access, "fetch", end);
      return yield `${JSON.stringify({ refusal: `${end.code}: ${end.message}` })}\n`;
    }
    yield `${JSON.stringify({ progress: git.mirrorProgress() ?? "Checking what it has" })}\n`;
  }
}

/** The broker as an ordinary git remote. The URL names the handoff, and its claim token authenticates. */
export async function gitRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const accesses = new WeakMap<FastifyRequest, GitAccess>();
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));

  async function onRequest(request: FastifyRequest): Promise<void> {
    const { key = "", remote = "" } = request.params as Record<string, string | undefined>;
    const access = await gitAccess(broker, key, remote.replace(/\.git$/, ""), bearerOf(request));
    // A 401 would have git ask for a password, and an agent would hang there.
    if (!access) throw new WaybillError("not_permitted", "this token has never held that handoff");
    request.tokenSha256 = access.tokenSha256;
    accesses.set(request, access);
  }

  /** A route whose refusals come before git has sent anything, when it still prints the body of an error. */
  function route(
    method: "GET" | "POST",
    path: string,
    serve: (access: GitAccess, request: FastifyRequest, reply: FastifyReply) => Promise<unknown>,
  ) {
    async function handler(request: FastifyRequest, reply: FastifyReply) {
      const access = accesses.get(request);
      if (!access) throw new Error("a git request was not authenticated");
      try {
        return await serve(access, request, reply);
      } catch (error) {
        if (!(error instanceof EffectRefusal)) throw error;
        const kind = request.url.endsWith("git-receive-pack") ? "effect" : "fetch";
        const { reasons, state } = await refuseGit(broker, access, kind, error.reason);
        const text = `Refused:\n${describeReasons(reasons, access.operation.key)}\n`;
        return reply
          .code(state === "retryable" ? 502 : 403)
          .type("text/plain")
          .send(text);
      }
    }
    app.route({ method, url: `${ROOT}/${path}`, onRequest, handler });
  }

  function remoteFor({ fault, remote }: GitAccess) {
    if (fault) throw new EffectRefusal(fault);
    return requireRemote(broker.remotes, remote);
  }

  function readableRemote(access: GitAccess) {
    const git = remoteFor(access);
    if (access.isFinished) throw new EffectRefusal(finishedFault(access));
    return git;
  }

  /** Finished work may repeat its push, and learns of no commit but its own. */
  async function advertisePush(access: GitAccess): Promise<Uint8Array> {
    const landed = access.isFinished ? landedCommits(access) : [];
    if (landed.length === 0) return readableRemote(access).advertisePush(access.branches, access.bases);
    const tips = await remoteFor(access).tips(access.branches);
    // For a branch that is not named, git sends its push, and the answer to that says where things stand.
    return pushAdvertisement(new Map([...tips].filter(([, tip]) => landed.includes(tip))), landed);
  }

  route("GET", "mirror", async (access, _request, reply) => {
    const news = mirrorNews(broker, access, readableRemote(access));
    return reply.type("application/x-ndjson").send(Readable.from(news, { objectMode: false }));
  });

  route("GET", "info/refs", async (access, request, reply) => {
    const { service } = request.query as { service?: unknown };
    if (service !== "git-upload-pack" && service !== "git-receive-pack")
      throw malformed("only git's smart protocol is served");
    const body =
      service === "git-upload-pack"
        ? await untimed(request, readableRemote(access).advertiseFetch(protocolOf(request)))
        : Buffer.from(await untimed(request, advertisePush(access)));
    return reply.type(`application/x-${service}-advertisement`).send(body);
  });

  route("POST", "git-upload-pack", async (access, request, reply) => {
    const body = await untimed(
      request,
      readableRemote(access).serveFetch(bodyOf(request), protocolOf(request)),
    );
    return reply.type("application/x-git-upload-pack-result").send(body);
  });

  route("POST", "git-receive-pack", async (access, request, reply) => {
    const push = await readPushRequest(bodyOf(request));
    reply.type("application/x-git-receive-pack-result");
    if (!push) return reply.send(Buffer.alloc(0));
    try {
      const answer = await decidePush(broker, access, push).finally(() => push.drain());
      if (answer.decision !== "STAGED" || !push.options.includes("wait"))
        return reply.send(lastWords(push, answer, access.operation.key));
      return reply.send(
        Readable.from(awaitingEnd(broker, push, answer, hangUpSignal(reply)), { objectMode: false }),
      );
    } catch (error) {
      // Git hides the body of an error here, so even the broker's own failure goes as a refusal of the refs.
      const { code, message } = failureOf(error, request);
      const words = push.note(`${message}\nBefore pushing again, see where it stands with waybill show.`);
      return reply.send(
        Buffer.concat([words, push.report(push.commands.map(({ ref }) => ({ ref, refusal: code })))]),
      );
    }
  });
}
