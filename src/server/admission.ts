import type { FastifyInstance } from "fastify";
import { WaybillError } from "../protocol/errors.ts";

/** For each identity, so that one who floods the broker cannot keep an operator from stopping it. */
const MAX_UNDER_WAY = 500;

declare module "fastify" {
  interface FastifyRequest {
    /** Gives up the request's place, as one does that has begun to wait for news. */
    standAside: (() => void) | undefined;
  }
}

/** Refuses a flood before its bodies are read, where a queue would only make every answer late. */
export function limitRequestsUnderWay(app: FastifyInstance): void {
  const underWay = new Map<string, number>();
  app.decorateRequest("standAside", undefined);
  app.addHook("preParsing", (request, reply, _payload, done) => {
    const { tokenSha256 } = request;
    if (tokenSha256 === "" || reply.raw.destroyed) return done();
    const count = underWay.get(tokenSha256) ?? 0;
    if (count >= MAX_UNDER_WAY)
      return done(
        new WaybillError("overloaded", `${count} of your requests are under way; try again shortly`),
      );
    underWay.set(tokenSha256, count + 1);
    request.standAside = () => {
      request.standAside = undefined;
      const others = (underWay.get(tokenSha256) ?? 1) - 1;
      if (others > 0) underWay.set(tokenSha256, others);
      else underWay.delete(tokenSha256);
    };
    reply.raw.once("close", () => request.standAside?.());
    done();
  });
}
