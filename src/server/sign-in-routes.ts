import { randomBytes } from "node:crypto";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { deviceOf, SIGN_IN } from "../api/sign-in.ts";
import type { Broker } from "../broker/context.ts";
import { checkPasskeyAnswer, newChallenge, signInWithPasskey } from "../broker/identity/passkey-sign-in.ts";
import { findConsoleToken, type HeldConsoleToken } from "../broker/identity/sessions.ts";
import { type Newcomer, SESSION_LIFETIME_MS, spendLink } from "../decide/admin/sessions.ts";
import { WaybillError } from "../protocol/errors.ts";
import { parseWith } from "../protocol/schema.ts";
import { malformed } from "./api-routes.ts";
import { bearerOf } from "./authenticate.ts";
import { assertFromPage, cookieOf, secretSent, sessionCookie, sessionSecret } from "./session-cookie.ts";

/** It is read from strangers. */
const bodyLimit = 8 * 1024;

export function addSignInRoutes(app: FastifyInstance, broker: Broker): void {
  /** `record` puts the session in the ledger, or throws. */
  async function openSession(reply: FastifyReply, origin: string, record: (to: Newcomer) => Promise<void>) {
    const { request } = reply;
    assertFromPage(request, origin);
    const half = () => randomBytes(24).toString("base64url");
    const [cookie, csrf, earlier] = [half(), half(), cookieOf(request)];
    await record({
      sessionId: broker.crypto.sha256(sessionSecret(cookie, csrf)),
      replaces: earlier && broker.crypto.sha256(secretSent(request, earlier)),
      device: deviceOf(request.headers["user-agent"]),
    });
    return reply
      .header("set-cookie", sessionCookie(request, origin, cookie, SESSION_LIFETIME_MS))
      .send({ csrf });
  }

  const spent = () => new WaybillError("unauthorized", "this link has been used or has expired");
  async function linkOf(request: FastifyRequest): Promise<HeldConsoleToken> {
    const found = await findConsoleToken(broker, "sign_in", bearerOf(request));
    if (!found || !(await broker.membership.refresh()).nameByToken.has(found.tokenSha256)) throw spent();
    request.tokenSha256 = found.tokenSha256;
    return found;
  }
  const onRequest = async (request: FastifyRequest) => void (await linkOf(request));
  app.post(SIGN_IN.withLink.path, { onRequest, bodyLimit }, async (request, reply) => {
    const { id: linkId, origin } = await linkOf(request);
    return openSession(reply, origin, async (newcomer) => {
      if (!(await broker.ledger.submit(spendLink, { linkId, ...newcomer }))) throw spent();
    });
  });

  app.get(SIGN_IN.challenge.path, async () => ({ challenge: await newChallenge(broker) }));
  app.post(SIGN_IN.withPasskey.path, { bodyLimit }, async (request, reply) => {
    const answer = parseWith(SIGN_IN.withPasskey.input, request.body, malformed);
    const checked = await checkPasskeyAnswer(broker, answer);
    return openSession(reply, checked.held.origin, (newcomer) =>
      signInWithPasskey(broker, checked, newcomer),
    );
  });
}
