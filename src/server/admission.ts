import type { FastifyInstance } from "fastify";
import { WaybillError } from "../protocol/errors.ts";
import { answerFailure } from "./errors.ts";

/** For each identity, so that one who floods the broker cannot keep an operator from stopping it. */
const MAX_UNDER_WAY = 500;
/** Once this many are under way in all, each identity gets only a few. */
const CROWDED = 2000;
const MAX_IN_A_CROWD = 4;

declare module "fastify" {
  interface FastifyRequest {
    /** Gives up the request's place, as one does that has begun to wait for news. */
    standAside: (() => void) | undefined;
  }
}

/** Refuses a flood before its bodies are read, where a queue would only make every answer late. */
export function limitRequestsUnderWay(app: FastifyInstance): void {
  const underWay = new Map<string, number>();
  // Made once, since taking a stack trace would be the dearest part of a refusal.
  const flooded = new WaybillError(
    "overloaded",
    "too many of your requests are under way; try again shortly",
  );
  let total = 0;
  app.decorateRequest("standAside", undefined);
  app.addHook("preParsing", (request, reply, _payload, done) => {
    const { tokenSha256 } = request;
    if (tokenSha256 === "" || reply.raw.destroyed) return done();
    const count = underWay.get(tokenSha256) ?? 0;
    if (count >= (total < CROWDED ? MAX_UNDER_WAY : MAX_IN_A_CROWD))
      return void answerFailure(flooded, request, reply);
    underWay.set(tokenSha256, count + 1);
    total++;
    request.standAside = () => {
      request.standAside = undefined;
      total--;
      const others = (underWay.get(tokenSha256) ?? 1) - 1;
      if (others > 0) underWay.set(tokenSha256, others);
      else underWay.delete(tokenSha256);
    };
    reply.raw.once("close", () => request.standAside?.());
    done();
  });
}
