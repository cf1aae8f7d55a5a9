import type { FastifyInstance, FastifyRequest } from "fastify";
import { ENDPOINTS } from "../api/endpoints.ts";
import type { Broker } from "../broker/context.ts";
import { renew, requireRenewal } from "../broker/identity/renewal.ts";
import { parseWith } from "../protocol/schema.ts";
import { malformed } from "./api-routes.ts";
import { bearerOf } from "./authenticate.ts";

const BODY_LIMIT = 16 * 1024;

/** The way back in after a restore. The bearer token is the one that no longer works. */
export async function renewalRoutes(app: FastifyInstance, { broker }: { broker: Broker }): Promise<void> {
  const heldBy = (request: FastifyRequest) => broker.crypto.sha256(bearerOf(request));
  const nameIn = ({ params }: FastifyRequest) => (params as { name: string }).name;
  const renewalOf = async (request: FastifyRequest) =>
    requireRenewal(broker, await broker.membership.refresh(), nameIn(request), heldBy(request));
  async function onRequest(request: FastifyRequest): Promise<void> {
    await renewalOf(request);
    // Counted by name, since a stranger can make up any number of tokens.
    request.tokenSha256 = `renewal of ${nameIn(request)}`;
  }

  app.get(ENDPOINTS.renewal.path, { onRequest }, async (request) => ({
    restore: (await renewalOf(request)).restore,
  }));
  app.post(ENDPOINTS.renew.path, { onRequest, bodyLimit: BODY_LIMIT }, async (request, reply) => {
    const members = { ...(request.body as object), name: nameIn(request) };
    const answer = await renew(broker, heldBy(request), parseWith(ENDPOINTS.renew.input, members, malformed));
    return reply.code(answer.decision === "REJECT" ? 409 : 200).send(answer);
  });
}
