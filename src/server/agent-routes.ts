import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { openApiDocument } from "../api/openapi.ts";
import type { Broker } from "../broker/context.ts";
import { Turns } from "../broker/turns.ts";
import { requireIdentity } from "./authenticate.ts";
import { isLarge, parseBody } from "./bodies.ts";
import type { McpRoute } from "./mcp-route.ts";

const LONGEST_TURN_MS = 500;

/** The broker's address as this caller reached it, which only this caller is told. */
export function urlOf({ protocol, host, headers }: FastifyRequest): string {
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
  const largeCalls = new Turns();
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request, body, done) =>
    done(null, body),
  );
  app.route({
    method: ["GET", "POST", "DELETE"],
    url: "/mcp",
    onRequest,
    async handler(request, reply) {
      const { body } = request;
      async function serve(): Promise<void> {
        mcp ??= import("./mcp-route.ts").then(({ mcpRoute }) => mcpRoute(broker));
        const route = await mcp;
        if (Buffer.isBuffer(body)) request.body = await parseBody(body);
        await route.serve(request, reply, urlOf(request));
      }
      if (!Buffer.isBuffer(body) || !isLarge(body)) return serve();
      // A call is copied several times on its way, so large ones take turns. One that waits gives up its turn.
      let served: Promise<void> | undefined;
      await largeCalls.take("", () => {
        served = serve();
        return Promise.race([served, sleep(LONGEST_TURN_MS, undefined, { ref: false })]);
      });
      await served;
    },
  });
  app.addHook("onClose", async () => (await mcp)?.close());
}
