import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { type Endpoint, WITH_DETAIL } from "../api/endpoint.ts";
import { ENDPOINTS, type EndpointName, type InputOf } from "../api/endpoints.ts";
import { findInvitation, join } from "../broker/admin.ts";
import type { Broker } from "../broker/context.ts";
import { HANDLERS, type HandlerName, handle } from "../broker/handlers.ts";
import { limitsOf } from "../broker/settings.ts";
import { canonical } from "../protocol/canonical.ts";
import { messageOf, WaybillError } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import { printableJson } from "../protocol/printable.ts";
import { parseWith } from "../protocol/schema.ts";
import { isObject } from "../protocol/values.ts";
import { bearerOf, credentialsOf, requireIdentity } from "./authenticate.ts";

export const BODY_LIMIT = 2.5 * 1024 * 1024;
const TAKES_FILES: EndpointName[] = ["send", "complete"];

export const malformed = (fault: string) => new WaybillError("request_malformed", fault);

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
  return reply.type("application/json").send(printableJson(serialise(output)));
}

/** As its caller may see it. The answer stands even when that cannot be read. */
async function detailFor(broker: Broker, { params, tokenSha256 }: FastifyRequest) {
  const { key } = params as { key?: string };
  return key === undefined
    ? undefined
    : handle(broker, "show", { tokenSha256 }, { key }).catch(() => undefined);
}

function serialise(output: object): string {
  try {
    return JSON.stringify(output);
  } catch {
    // A packet's params may hold an integer too large for the engine's own writer.
    return canonical(output);
  }
}

export async function apiRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body: Buffer, done) => {
    try {
      done(null, body.length === 0 ? {} : parseJson(body));
    } catch (error) {
      done(malformed(`the body cannot be read: ${messageOf(error)}`));
    }
  });

  const withFiles = BODY_LIMIT + Math.ceil((limitsOf(broker.home.settings).attachmentBytes * 4) / 3);
  for (const name of Object.keys(HANDLERS) as HandlerName[]) {
    app.route({
      method: ENDPOINTS[name].method,
      url: ENDPOINTS[name].path,
      bodyLimit: Math.ceil(TAKES_FILES.includes(name) ? withFiles : BODY_LIMIT),
      onRequest: requireIdentity(broker),
      async handler(request, reply) {
        const output = await handle(broker, name, credentialsOf(request, reply), inputOf(name, request));
        const wantsDetail = request.method === "POST" && request.headers.prefer === WITH_DETAIL;
        return answer(reply, wantsDetail ? { ...output, detail: await detailFor(broker, request) } : output);
      },
    });
  }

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
