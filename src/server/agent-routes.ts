import type { FastifyInstance, FastifyRequest } from "fastify";
import { openApiDocument } from "../api/openapi.ts";
import type { Broker } from "../broker/context.ts";
import { requireIdentity } from "./authenticate.ts";
import type { McpRoute } from "./mcp-route.ts";

/** The broker's address as this caller reached it, which only this caller is told. */
function urlOf({ protocol, host, headers }: FastifyRequest): string {
  return `${headers["x-forwarded-proto"] === "https" ? "https" : protocol}://${host}`;
}

export async function agentRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const onRequest = requireIdentity(broker);
  // Built for the first who asks. Only the address differs between callers.
  let document: ReturnType<typeof openApiDocument> | undefined;
  app.get("/openapi.json", { onRequest }, async (request) => {
    document ??= openApiDocument("");
    return { ...document, servers: [{ url: urlOf(request) }] };
  });

  // The SDK is loaded by the first request, so a broker that nobody asks for MCP starts sooner.
  let mcp: Promise<McpRoute> | undefined;
  app.route({
    method: ["GET", "POST", "DELETE"],
    url: "/mcp",
    onRequest,
    async handler(request, reply) {
      mcp ??= import("./mcp-route.ts").then(({ mcpRoute }) => mcpRoute(broker));
      await (await mcp).serve(request, reply, urlOf(request));
    },
  });
  app.addHook("onClose", async () => (await mcp)?.close());
}
