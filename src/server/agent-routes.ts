import type { FastifyInstance } from "fastify";
import type { Broker } from "../broker/context.ts";

export async function agentRoutes(_app: FastifyInstance, _options: { broker: Broker }): Promise<void> {}
