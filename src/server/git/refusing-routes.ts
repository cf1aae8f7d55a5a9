import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { describeReasons } from "../../api/wording.ts";
import type { Broker } from "../../broker/context.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import type { Gateway } from "./gateway.ts";
import { situationOf } from "./situation.ts";

/** What the routes of git and of Git LFS share. */
export interface GatewayRoutes {
  broker: Broker;
  roots: readonly string[];
  /** Authenticates a request. */
  onRequest(request: FastifyRequest, reply: FastifyReply): Promise<void>;
  gatewayOf(request: FastifyRequest): Promise<Gateway>;
}

/** How one of those two protocols tells a write from a read, and says a refusal so that its client prints it. */
interface Dialect {
  isWrite(request: FastifyRequest): boolean;
  fail(reply: FastifyReply, status: number, text: string): FastifyReply;
}

/** Gives the function that adds a route under every root. A refusal that the route throws is recorded and answered. */
export function refusingRoutes(
  app: FastifyInstance,
  { broker, roots, onRequest, gatewayOf }: GatewayRoutes,
  { isWrite, fail }: Dialect,
) {
  return (
    method: "GET" | "POST" | "PUT",
    path: string,
    serve: (gateway: Gateway, request: FastifyRequest, reply: FastifyReply) => Promise<unknown>,
  ): void => {
    async function handler(request: FastifyRequest, reply: FastifyReply) {
      const gateway = await gatewayOf(request);
      try {
        return await serve(gateway, request, reply);
      } catch (error) {
        if (!(error instanceof EffectRefusal)) throw error;
        const { reasons, state, key } = await gateway.refuse(
          isWrite(request) ? "effect" : "fetch",
          error.reason,
        );
        const text = `Refused:\n${describeReasons(reasons, await situationOf(broker, gateway, key))}`;
        return fail(reply, state === "retryable" ? 502 : 403, text);
      }
    }
    for (const root of roots) app.route({ method, url: `${root}/${path}`, onRequest, handler });
  };
}
