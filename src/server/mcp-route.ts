import { Duplex } from "node:stream";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { Endpoint } from "../api/endpoint.ts";
import { ENDPOINTS, type InputOf } from "../api/endpoints.ts";
import type { Broker } from "../broker/context.ts";
import { asCaller, handle } from "../broker/handlers.ts";
import { withUploads } from "../broker/work/uploads.ts";
import { REMOTE_TOOLS, type RemoteDesk } from "../mcp/remote-tools.ts";
import { mcpServer } from "../mcp/server.ts";
import { printableJsonStream } from "../node/printable-stream.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { malformed } from "./api-routes.ts";
import { hangUpSignal } from "./authenticate.ts";
import { failureOf } from "./errors.ts";

export interface McpRoute {
  serve(request: FastifyRequest, reply: FastifyReply, url: string): Promise<void>;
  close(): Promise<void>;
}

/** The API's own handlers, with its validation, and with its care to keep the cause of a fault in the log. */
function deskFor(broker: Broker, request: FastifyRequest, reply: FastifyReply, url: string): RemoteDesk {
  const credentials = { tokenSha256: request.tokenSha256, signal: () => hangUpSignal(reply) };
  return {
    url,
    tokenFor: ({ claim_token }) => claim_token,
    async call(name, input) {
      const { input: schema }: Endpoint = ENDPOINTS[name];
      try {
        const valid = parseWith(schema, input, malformed) as InputOf<typeof name> &
          Pick<InputOf<"complete">, "files">;
        return await withUploads(broker, async (uploads) => {
          for (const file of valid.files ?? []) {
            const writer = uploads.begin();
            await writer.write(Buffer.from(file.base64, "base64"));
            file.base64 = await writer.end();
          }
          return handle(broker, name, { ...credentials, received: uploads.received }, valid);
        });
      } catch (error) {
        const { code, message } = failureOf(error, request);
        throw new WaybillError(code, message);
      }
    },
  };
}

/** The SDK answers with JSON, or in older protocols with a stream of events, each of which is JSON. */
function printableResponse(response: Response): Response {
  const body = response.body?.pipeThrough(Duplex.toWeb(printableJsonStream()));
  return body ? new Response(body, response) : response;
}

/** Streamable HTTP with no sessions, so that any broker can answer any call. */
export function mcpRoute(broker: Broker): McpRoute {
  const handler = createMcpHandler(({ authInfo }) =>
    mcpServer(REMOTE_TOOLS, authInfo?.extra?.desk as RemoteDesk),
  );
  const serveNode = toNodeHandler({
    fetch: async (request, options) => printableResponse(await handler.fetch(request, options)),
  });
  return {
    close: handler.close,
    async serve(request, reply, url) {
      if (request.headers.origin !== undefined)
        throw new WaybillError("not_permitted", "MCP is not served to web pages");
      const { name, isHuman } = await asCaller(
        broker,
        { tokenSha256: request.tokenSha256 },
        async ({ caller }) => caller,
      );
      if (isHuman)
        throw new WaybillError("not_permitted", `MCP needs an agent's token, and ${name} is a person`);
      const auth = {
        token: "",
        clientId: name,
        scopes: [],
        extra: { desk: deskFor(broker, request, reply, url) },
      };
      reply.hijack().raw.setHeader("cache-control", "no-store");
      await serveNode(Object.assign(request.raw, { auth }), reply.raw, request.body);
    },
  };
}
