// The three ways into the commit protocol: a holder's proposal, a stage that is taken up, and an effect that follows another.
import type { InputOf } from "../../api/endpoints.ts";
import type { EffectAnswer } from "../../api/views.ts";
import { paramsPayload } from "../../connectors/request.ts";
import type { Origin } from "../../decide/commit/admit.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { type Operation, stageOf } from "../../decide/core/operation.ts";
import { notPermitted } from "../../decide/core/rights.ts";
import { endFollowUp, followersDue } from "../../decide/core/stages.ts";
import { canonical } from "../../protocol/canonical.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { lookAheadForEnd, lookForEnd } from "../background/follower.ts";
import { type Broker, decide, findVisible, type Request, refuseFor, requireOperation } from "../context.ts";
import type { Membership } from "../identity/membership.ts";
import { Candidate, named, type Offer } from "./candidate.ts";
import { commit } from "./commit.ts";

/** How many proposals of one key are taken in at once. */
const UPLOAD_LANES = [1, 2, 3, 4];

function commitAndDiscard(broker: Broker, key: string, origin: Origin, candidate: Candidate) {
  return lookForEnd(broker, key, { mayBeAhead: !("follower" in origin) })
    .then(() => commit(broker, key, origin, candidate))
    .finally(() => void candidate.discard());
}

/** Has the connector inspect it ahead of `commit`, which reports any fault. */
async function takeIn(candidate: Candidate, membership: Membership, operation: Operation): Promise<void> {
  const plan = await candidate.plan(membership, operation);
  if (!("faults" in plan)) await candidate.receive(plan).catch(() => {});
}

/** The holder of a claim proposes an effect. It is performed, staged or refused. */
export async function proposeEffect(
  broker: Broker,
  key: string,
  tokenSha256: string,
  offer: Offer,
): Promise<EffectAnswer> {
  const { turns } = broker;
  const { proposed: pins, paramsSha256, reviewSecrets } = offer;
  const candidate = new Candidate(broker, offer);
  // Outside the key's turn, so that an upload which stalls holds up no approval.
  const lanes = UPLOAD_LANES.map((lane) => `\0upload ${lane} ${key}`);
  await turns.take(lanes.find((lane) => !turns.isBusy(lane)) ?? lanes[0] ?? key, async () => {
    const [membership, operation] = [await broker.membership.current(), await requireOperation(broker, key)];
    lookAheadForEnd(broker, operation, offer.wasExpected);
    await takeIn(candidate, membership, operation);
  });
  const origin = { tokenSha256, asked: { pins, paramsSha256 }, reviewSecrets };
  const answer = await turns.take(key, () => commitAndDiscard(broker, key, origin, candidate));
  if (!answer) throw new Error("a holder's proposal cannot be superseded");
  // The sweeper does it if this fails, and the proposal is kept either way.
  if (answer.decision === "STAGED") await followUp(broker, key).catch(() => {});
  return answer;
}

/** Runs the whole protocol again on what is staged. Undefined if there is no such stage to run any more. */
export function commitStage(broker: Broker, key: string, action: string): Promise<EffectAnswer | undefined> {
  return broker.turns.take(key, async () => {
    const operation = await broker.ledger.get("operation", key);
    const stage = operation && !operation.intent ? stageOf(operation, action) : undefined;
    if (!operation || !stage) return undefined;
    const candidate = Candidate.fromStage(broker, stage);
    // What the work follows and the target are read side by side.
    if (lookAheadForEnd(broker, operation))
      await takeIn(candidate, await broker.membership.current(), operation);
    return commitAndDiscard(broker, key, { stage }, candidate);
  });
}

/** Stages the effects that follow one that is staged or done, so that one review covers them all. */
export function followUp(broker: Broker, key: string): Promise<void> {
  return broker.turns.take(key, async () => {
    const operation = await broker.ledger.get("operation", key);
    if (operation?.followUpAt === undefined || operation.intent) return;
    for (const action of followersDue(operation)) {
      const candidate = new Candidate(broker, { ...named(action), proposed: {}, payload: paramsPayload({}) });
      await commitAndDiscard(broker, key, { follower: action }, candidate);
    }
    await decide(broker, endFollowUp, { key, dueAt: operation.followUpAt });
  });
}

/** The API's way to propose, for an effect that its params say all of. */
export async function propose(
  request: Request,
  { key, claim_token, action, params = {} }: InputOf<"propose">,
): Promise<EffectAnswer> {
  const { broker, caller } = request;
  const refuse = (fault: Reason) => refuseFor(request, "effect", key, [fault]);
  const operation = await findVisible(request, key);
  if (!operation) return refuse(unknownOperation(key));
  if (caller.name !== operation.to)
    return refuse(notPermitted(`its receiver, ${operation.to},`, "propose an effect"));
  if (claim_token === undefined) return refuse(reason("claim_token_required", "no claim token was given"));
  const tokenSha256 = broker.crypto.sha256(claim_token);
  if ((await broker.ledger.get("claim", key))?.claim_token_sha256 !== tokenSha256)
    return refuse(reason("claim_token_invalid", "the claim token does not belong to the present claim"));
  const type = operation.terms?.effects.find((effect) => effect.action === action)?.type;
  const otherWay = broker.connectors.get(type ?? "")?.proposedWith;
  if (otherWay) return refuse(reason("proposal_malformed", `${action} is proposed with ${otherWay}`));
  return proposeEffect(broker, key, tokenSha256, {
    ...named(action),
    proposed: {},
    paramsSha256: broker.crypto.sha256(canonical([action, params])),
    payload: paramsPayload(params),
  });
}
