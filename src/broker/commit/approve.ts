// A person's two answers to a review.

import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import { LONGEST_PROSE, withComments } from "../../api/line-comments.ts";
import { resultOf } from "../../api/result.ts";
import type { EffectAnswer } from "../../api/views.ts";
import { embeddedApprovals, OUTCOME, pinsWholly } from "../../decide/commit/approvals.ts";
import { approve as approveRule, checkApproval, mayReview } from "../../decide/commit/approve.ts";
import { keptAnswer } from "../../decide/commit/stage.ts";
import { deny as denyRule } from "../../decide/commit/stop.ts";
import { INDEX } from "../../decide/core/indexes.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { isCancelled, type Stage, stageOf } from "../../decide/core/operation.ts";
import { messageOf, WaybillError } from "../../protocol/errors.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { MINUTE } from "../../protocol/time.ts";
import { type Broker, decide, findVisible, type Request, refuseFor } from "../context.ts";
import { pagesIn } from "../queries/paging.ts";
import { unseenFault } from "./confirm.ts";
import { factsOf, loadHandoff } from "./facts.ts";
import { commitStage } from "./propose.ts";
import { stageOutcome } from "./stage-outcome.ts";

/** Takes a signed approval, and then performs whatever it covers. */
export async function approve(request: Request, input: InputOf<"approve">): Promise<OutputOf<"approve">> {
  const { broker, membership } = request;
  const { key, approval } = input;
  const operation = await findVisible(request, key);
  if (!operation) return refuseFor(request, "approval", key, [unknownOperation(key)]);
  const handoff = operation.terms && (await loadHandoff(broker, operation.terms));
  const checked = checkApproval(factsOf(broker, membership), operation, handoff, approval);
  const caller = { ...request.caller, requestId: undefined };
  const recorded = await decide(broker, approveRule, {
    caller,
    key,
    checked,
    reviewed: input.reviewed === true,
  });
  if (recorded.decision === "REJECT" || approval.action === OUTCOME) return recorded;

  const stage = operation.stages?.find(({ action, type }) => [action, type].includes(approval.action));
  if (!stage) {
    const done = operation.executed?.findLast(({ pins }) => pinsWholly(approval, pins));
    const fault = done && recorded.decision === "UNCHANGED" && (await unseenFault(broker, done));
    return fault ? { ...refusal([fault]), key } : recorded;
  }
  const since = recorded.receipt ?? 0;
  const committed = await commitStage(broker, key, stage.action).catch((error) => {
    // The approval is durable, so the sweeper carries on with it.
    broker.log.error({ key, cause: messageOf(error) }, "an approved stage could not be tried");
    return keptAnswer(key, { ...stage, lacks: [], awaits: "retry:broker_error" }, since);
  });
  const answer = committed ?? (await outcomeElsewhere(broker, key, stage, since));
  // What was under way before this request may have landed, and gone again, before it too.
  if (answer.decision === "EXECUTED" && !committed && operation.intent?.action === stage.action) {
    const fault = await unseenFault(broker, { ...operation.intent, receipt: answer.receipt ?? since });
    if (fault?.code === "effect_undone") return { ...refusal([fault]), key };
  }
  if (answer.decision === "EXECUTED" && checked.grant) {
    const begun = await broker.ledger.get("grant", checked.grant.signed.id);
    return { ...answer, grant: begun && !begun.revoked ? begun.signed.id : undefined };
  }
  if (resultOf(answer) !== "refused") return answer;
  // The stage's refusal is the approval's only if the approval was of that very stage, and has ended with it.
  const after = await broker.ledger.get("operation", key);
  const stands =
    after && !isCancelled(after) && after.approvals?.some(({ digest }) => digest === checked.digest);
  return stands || !pinsWholly(approval, stage.pins) ? recorded : answer;
}

/** Another broker, or this one's sweeper, took the stage up first. */
async function outcomeElsewhere(
  broker: Broker,
  key: string,
  stage: Stage,
  since: number,
): Promise<EffectAnswer> {
  async function look(): Promise<EffectAnswer | undefined> {
    const operation = await broker.ledger.get("operation", key);
    const isBehindAnother = operation?.intent?.action !== stage.action;
    const waiting = operation && isBehindAnother ? stageOf(operation, stage.action) : undefined;
    return stageOutcome(operation, stage, since) ?? (waiting && keptAnswer(key, waiting, since));
  }
  const unseen = [reason("effect_unconfirmed", `${stage.action} has been sent and not yet seen`)];
  return (await broker.watchers.until(look, { key, timeoutMs: MINUTE })) ?? { ...refusal(unseen), key };
}

export async function deny(
  request: Request,
  { key, text: why, comments, commit, read }: InputOf<"deny">,
): Promise<OutputOf<"deny">> {
  const text = withComments(why, comments);
  if (text === "") throw new WaybillError("request_malformed", "text: expected a reason, or some comments");
  if (text.length > LONGEST_PROSE)
    throw new WaybillError(
      "request_malformed",
      `the reason and the comments come to ${text.length} characters, and the limit is ${LONGEST_PROSE}`,
    );
  const { broker, caller } = request;
  const operation = await findVisible(request, key);
  const embedded = new Map<string, string[]>();
  const family = operation ? [operation] : [];
  for (const { key, terms } of family) {
    if (!terms) continue;
    const digests = embeddedApprovals(broker.crypto, await loadHandoff(broker, terms)).map(
      ({ digest }) => digest,
    );
    embedded.set(terms.packetSha256, digests);
    for await (const page of pagesIn(broker.ledger, [INDEX.childrenOf(key)], 100)) {
      const children = await broker.ledger.getMany(
        "operation",
        page.map((entry) => entry.key),
      );
      family.push(...children.filter((child) => child !== undefined));
    }
  }
  return decide(broker, denyRule, {
    caller,
    key,
    text,
    only: commit === undefined ? undefined : { commit },
    read,
    unnamed: [...broker.connectors.values()]
      .filter(({ proposedWith }) => proposedWith)
      .map(({ type }) => type),
    embedded,
    textSha256: broker.crypto.sha256(text),
    mayReview: operation !== undefined && mayReview(request.membership.registry, caller, operation),
  });
}
