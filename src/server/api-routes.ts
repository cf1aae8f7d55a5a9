import { Readable } from "node:stream";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { type Endpoint, WITH_DETAIL } from "../api/endpoint.ts";
import { ENDPOINTS, type EndpointName, type InputOf } from "../api/endpoints.ts";
import type { Broker } from "../broker/context.ts";
import { asCaller, type Credentials, HANDLERS, type HandlerName, handle } from "../broker/handlers.ts";
import { findInvitation, join } from "../broker/identity/admin.ts";
import { openFile } from "../broker/queries/board.ts";
import { withUploads } from "../broker/work/uploads.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { isObject } from "../protocol/values.ts";
import { bodyOf } from "./answer-body.ts";
import { bearerOf, credentialsOf, requireIdentity } from "./authenticate.ts";
import { base64Answer } from "./base64.ts";
import { parseBody, readBodyWithFiles } from "./bodies.ts";
import { assertOwnKey, handleForHandoff } from "./handoff-token.ts";

export const malformed = (fault: string) => new WaybillError("request_malformed", fault);

const TAKES_FILES: HandlerName[] = ["send", "complete"];

function inputOf<N extends EndpointName>(
  name: N,
  { method, query, body = {}, params }: FastifyRequest,
): InputOf<N> {
  const members = method === "POST" ? body : query;
  if (!isObject(members)) throw malformed("the body must be a JSON object");
  const { input }: Endpoint = ENDPOINTS[name];
  return parseWith(input, { ...members, ...(params as object) }, malformed) as InputOf<N>;
}

/** A refusal is an answer with its reasons, under a status that makes a plain HTTP client stop. */
function answer(reply: FastifyReply, output: object): FastifyReply {
  if ("decision" in output && output.decision === "REJECT" && "reasons" in output) {
    const isForbidden = (output.reasons as { code: string }[])[0]?.code === "not_permitted";
    reply.code(isForbidden ? 403 : 409);
  }
  return reply.type("application/json").send(bodyOf(output));
}

/** As its caller may see it. The answer stands even when that cannot be read. */
async function detailFor(broker: Broker, { params, tokenSha256 }: FastifyRequest) {
  const { key } = params as { key?: string };
  return key === undefined
    ? undefined
    : handle(broker, "show", { tokenSha256 }, { key }).catch(() => undefined);
}

export async function apiRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request: FastifyRequest, body: Buffer) =>
    parseBody(body),
  );
  const routeOf = (name: HandlerName) => ({
    method: ENDPOINTS[name].method,
    url: ENDPOINTS[name].path,
    onRequest: requireIdentity(broker),
  });

  async function run(name: HandlerName, request: FastifyRequest, credentials: Credentials): Promise<object> {
    const input = inputOf(name, request);
    const output = await (request.handoffClaim
      ? handleForHandoff(broker, name, credentials, input, request.handoffClaim)
      : handle(broker, name, credentials, input));
    const wantsDetail = request.method === "POST" && request.headers.prefer === WITH_DETAIL;
    return wantsDetail ? { ...output, detail: await detailFor(broker, request) } : output;
  }

  for (const name of Object.keys(HANDLERS) as HandlerName[]) {
    if (name === "file" || TAKES_FILES.includes(name)) continue;
    app.route({
      ...routeOf(name),
      handler: async (request, reply) =>
        answer(reply, await run(name, request, credentialsOf(request, reply))),
    });
  }

  app.route({
    ...routeOf("file"),
    async handler(request, reply) {
      const input = inputOf("file", request);
      if (request.handoffClaim) assertOwnKey(request.handoffClaim, input);
      const pieces = await asCaller(broker, credentialsOf(request, reply), (asking) =>
        openFile(asking, input),
      );
      return reply.type("application/json").send(Readable.from(base64Answer(pieces), { objectMode: false }));
    },
  });

  await app.register(async (unparsed) => {
    unparsed.removeAllContentTypeParsers();
    unparsed.addContentTypeParser("*", (_request, _body, done) => done(null));
    for (const name of TAKES_FILES) {
      unparsed.route({
        ...routeOf(name),
        async handler(request, reply) {
          const output = await withUploads(broker, async (uploads) => {
            request.body = await readBodyWithFiles(request, uploads);
            return run(name, request, { ...credentialsOf(request, reply), received: uploads.received });
          });
          return answer(reply, output);
        },
      });
    }
  });

  async function invitationOf(request: FastifyRequest) {
    request.tokenSha256 = broker.crypto.sha256(bearerOf(request));
    const invitation = await findInvitation(broker, request.tokenSha256);
    if (invitation) return invitation;
    throw new WaybillError(
      "unauthorized",
      "the invitation is unknown, used or expired; ask an operator for another",
    );
  }
  const onRequest = async (request: FastifyRequest) => void (await invitationOf(request));
  app.get(ENDPOINTS.invitation.path, { onRequest }, async (request) => {
    const { name, role } = await invitationOf(request);
    return { name, role, broker: broker.home.settings.broker };
  });
  app.post(ENDPOINTS.join.path, { onRequest }, async (request, reply) =>
    answer(
      reply,
      await join(broker, request.tokenSha256, await invitationOf(request), inputOf("join", request)),
    ),
  );
}
