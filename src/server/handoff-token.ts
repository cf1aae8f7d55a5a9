// What a handoff token opens: its own handoff, and nothing else of its agent's.
import type { FastifyRequest } from "fastify";
import { ENDPOINTS, type InputOf } from "../api/endpoints.ts";
import { claimIn, handoffTokenFor, type TokenClaim } from "../api/handoff-token.ts";
import type { Broker } from "../broker/context.ts";
import { type Credentials, type HandlerName, handle } from "../broker/handlers.ts";
import { WaybillError } from "../protocol/errors.ts";
import { formatTime } from "../protocol/time.ts";

/** Each of these must name the handoff token's key. */
// biome-ignore format: grouped as in the API
const ABOUT_ITS_KEY: HandlerName[] = [
  "show", "file", "wait", "ask", "report", "complete", "propose",
  "issues", "issue", "pullRequests", "pullRequest", "pullRequestDiff", "checks", "feedback",
  "openPullRequest", "editPullRequest", "comment", "mergePullRequest",
];
const OPEN: HandlerName[] = [...ABOUT_ITS_KEY, "whoami", "tools", "status", "call"];
const ROUTES = new Set(OPEN.map((name) => `${ENDPOINTS[name].method} ${ENDPOINTS[name].path}`));
const STREAMS = ["GET /v1/receipts", "GET /v1/events"];

const beyond = ({ key }: TokenClaim) =>
  new WaybillError(
    "not_permitted",
    `behind a worker's wall an agent may work only on its own handoff, ${key}. If you need more, ask a person`,
  );

/** Gives the digest of the token that the handoff token stands in for. */
export async function admitHandoffToken(
  broker: Broker,
  request: FastifyRequest,
  given: string,
): Promise<string> {
  const { sha256 } = broker.crypto;
  const said = claimIn(given);
  const claim = said && (await broker.ledger.get("claim", said.key));
  const isHeld = said && claim?.claim_token_sha256 === sha256(said.claimToken);
  const operation = isHeld ? await broker.ledger.get("operation", said.key) : undefined;
  const digestIn = ({ tokens }: Awaited<ReturnType<Broker["membership"]["current"]>>) =>
    tokens.find(
      ([name, digest]) =>
        said && name === operation?.to && sha256(handoffTokenFor(said, digest, sha256)) === sha256(given),
    )?.[1];
  const digest =
    operation && (digestIn(await broker.membership.current()) ?? digestIn(await broker.membership.refresh()));
  if (!said || !digest)
    throw new WaybillError(
      "unauthorized",
      "this handoff token opens nothing: its claim has another holder, or its agent's token has been replaced",
    );
  const route = `${request.method} ${request.routeOptions.url}`;
  const isOwnStream = STREAMS.includes(route) && (request.query as { key?: unknown }).key === said.key;
  if (!ROUTES.has(route) && !isOwnStream) throw beyond(said);
  request.handoffClaim = said;
  return digest;
}

/** As `handle`, for a request that `admitHandoffToken` has let in. */
export async function handleForHandoff<N extends HandlerName>(
  broker: Broker,
  name: N,
  credentials: Credentials,
  input: InputOf<N>,
  claim: TokenClaim,
): Promise<object> {
  const { key, claimToken: claim_token } = claim;
  if (name === "status") {
    const { state } = input as InputOf<"status">;
    const own = await handle(broker, "show", credentials, { key });
    const isAsked = [state ?? own.state].flat().includes(own.state);
    return { operations: isAsked ? [own] : [], now: formatTime(broker.ledger.now()) };
  }
  if (name === "call") {
    const planned = { ...(input as InputOf<"call">), claims: [{ key, claim_token }], only_planned: true };
    return handle(broker, "call", credentials, planned);
  }
  if (ABOUT_ITS_KEY.includes(name)) assertOwnKey(claim, input as object);
  return (await handle(broker, name, credentials, input)) as object;
}

export function assertOwnKey(claim: TokenClaim, { key, event }: { key?: unknown; event?: unknown }): void {
  if (key !== claim.key || event === "delegated") throw beyond(claim);
}
