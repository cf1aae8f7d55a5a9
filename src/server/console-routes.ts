import type { FastifyInstance } from "fastify";
import type { Broker } from "../broker/context.ts";

export async function consoleRoutes(_app: FastifyInstance, _options: { broker: Broker }): Promise<void> {}
