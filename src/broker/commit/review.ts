import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Review } from "../../api/review.ts";
import { describeBeginning } from "../../api/ticketless-text.ts";
import type { Pins, RefusalAnswer } from "../../api/views.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { approversFor, OUTCOME } from "../../decide/commit/approvals.ts";
import { mayReview } from "../../decide/commit/approve.ts";
import { examineStored } from "../../decide/commit/plan.ts";
import { NOT_OWN } from "../../decide/commit/unreviewed.ts";
import { StaleCheck } from "../../decide/core/draft.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { isRemoval, type Operation, principalOf, type Stage, stageOf } from "../../decide/core/operation.ts";
import { denialsOf, isUnread, lastLookAt, noteReading } from "../../decide/core/readings.ts";
import { notPermitted } from "../../decide/core/rights.ts";
import { lastWordsOf } from "../../decide/work/account.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { findVisible, type Request, refuseFor, requireVisible } from "../context.ts";
import { briefOf, viewOf } from "../queries/views.ts";
import { Candidate } from "./candidate.ts";
import { passBarrier } from "./commit.ts";
import { factsOf, loadStored } from "./facts.ts";
import { readPayload } from "./payloads.ts";

/** Why there is nothing for this caller to read. */
function unreadableFault({ broker, caller, membership }: Request, operation: Operation): Reason | undefined {
  const { key, terms, stages, review, intent } = operation;
  if (!mayReview(membership.registry, caller, operation))
    return notPermitted("the sender or an approver", "review it");
  if (terms && !review && viewOf(operation, broker.ledger.now()).cause === "expired")
    return reason("handoff_expired", `${key} expired at ${formatTime(terms.expiresAt)}`);
  if (!stages && !review) return reason("nothing_to_review", `nothing is waiting under ${key}`);
  return intent && reason("effect_unconfirmed", `${intent.action} has been sent, and not yet seen`);
}

/** What waits under a key, as the broker itself sees it against the live target. */
export async function review(
  request: Request,
  { key, context }: InputOf<"review">,
): Promise<OutputOf<"review">> {
  const { broker, membership } = request;
  const operation = await findVisible(request, key);
  const fault = operation && unreadableFault(request, operation);
  if (!operation || fault) return refuseFor(request, "review", key, [fault ?? unknownOperation(key)]);

  const { from, to, terms, stages = [], review: outcome } = operation;
  const { restoredAt, registry } = membership;
  const ofPacket = {
    ...(terms && { packet_sha256: terms.packetSha256 }),
    ...(restoredAt && { restored_at: restoredAt }),
  };
  const proposals: Review["proposals"] = [];
  const place = ({ action }: Stage) => terms?.effects.findIndex((effect) => effect.action === action) ?? 0;
  // They land in this order. A removal is last, since the others may need what it takes away.
  const inOrder = stages.toSorted(
    (a, b) => Number(isRemoval(a)) - Number(isRemoval(b)) || place(a) - place(b),
  );
  for (const stage of inOrder) {
    const described = await describeStage(request, operation, stage, ofPacket, context);
    if ("decision" in described) return described;
    proposals.push(described);
  }
  const { name: by, isHuman } = request.caller;
  for (const { payload } of stages.filter((stage) => isHuman && isUnread(operation, stage, by)))
    await broker.ledger.submit(noteReading, { key, by, payloadId: payload.id });
  const denials = denialsOf(operation).map(({ by, at, text }) => ({ by, at: formatTime(at), text }));
  const stored = await loadStored(broker, operation);
  const examination = stored && examineStored(factsOf(broker, membership), stored);
  const brief =
    terms && examination?.handoff && briefOf(operation, terms, examination.handoff, examination.policy);
  return {
    decision: "REVIEW",
    key,
    from,
    to,
    brief:
      brief && terms.ticketless ? { ...brief, purpose: purposeOf(request, operation, proposals) } : brief,
    checks: { ...examination?.findings },
    proposals,
    last_words: lastWordsOf(operation),
    sent_back: denials.length > 0 ? denials : undefined,
    outcome: outcome && {
      approval: { action: OUTCOME, params: { completion: String(outcome.completion), ...ofPacket } },
      approvers: distinct([
        principalOf(operation),
        ...(outcome.noChange ? [] : approversFor(registry, to, [registry.policyFor(to)])),
      ]),
      no_change: outcome.noChange,
      handed_in: operation.handedIn ?? [],
    },
  };
}

/** More context for a review. An agent that sent the work may read its diff, but that opens no repository to it. */
export async function reviewFile(
  request: Request,
  { key, action, commit, path }: InputOf<"reviewFile">,
): Promise<OutputOf<"reviewFile">> {
  const { broker, caller, membership } = request;
  const operation = await requireVisible(request, key);
  if (!caller.isHuman || !mayReview(membership.registry, caller, operation))
    throw new WaybillError("forbidden", "only a person who may review it can read its files");
  const stage = stageOf(operation, action);
  if (!stage) return { lack: "it is no longer staged" };
  const candidate = Candidate.fromStage(broker, stage);
  try {
    const plan = await candidate.plan(membership, operation);
    if ("faults" in plan) return { lack: plan.faults.map(({ message }) => message).join("; ") };
    return (await (await candidate.receive(plan)).readFile?.(commit, path)) ?? { lack: "it has no files" };
  } catch (error) {
    if (error instanceof EffectRefusal) return { lack: error.reason.message };
    throw error;
  } finally {
    await candidate.discard();
  }
}

const SUBJECTS_SHOWN = 5;

/** Nobody wrote a purpose for work with no ticket, so the subjects of its new commits stand in for one. */
function purposeOf(
  { broker }: Request,
  { to, terms, stages }: Operation,
  proposals: Review["proposals"],
): string {
  // Every checkout calls its own repository origin, so a remote's name does not tell a person which one this is.
  const stage = stages?.find(({ pins }) => pins.remote !== undefined);
  const address = stage && broker.connectors.get(stage.type)?.address?.(stage.pins);
  const subjects = proposals
    .flatMap(({ description }) => (description.kind === "push" ? description.commits : []))
    .map(({ message }) => `- ${message.split("\n", 1)[0]?.slice(0, 200).toWellFormed()}`);
  const more = subjects.length - SUBJECTS_SHOWN;
  return [
    `${describeBeginning(to, address)}, under ${terms?.sponsor}'s grant ${terms?.grant}.${subjects.length > 0 ? " In its own words:" : ""}`,
    ...subjects.slice(0, SUBJECTS_SHOWN),
    ...(more > 0 ? [`and ${more} more`] : []),
  ].join("\n");
}

async function describeStage(
  request: Request,
  operation: Operation,
  stage: Stage,
  ofPacket: Pins,
  context: number | undefined,
): Promise<Review["proposals"][number] | RefusalAnswer> {
  const { broker, membership } = request;
  const refuse = (faults: Reason[]) => refuseFor(request, "review", operation.key, faults);
  const candidate = Candidate.fromStage(broker, stage);
  try {
    const plan = await candidate.plan(membership, operation);
    const checked = "faults" in plan ? plan : await candidate.inspect(membership, plan);
    if ("consent" in checked && checked.proposal.address === (stage.address ?? checked.proposal.address)) {
      const inspected = await candidate.inspected;
      const { needed, approvals, approvers, flags } = checked.consent;
      const last = lastLookAt(operation, stage, request.caller.name);
      const isKept = last?.isKept && (await broker.ledger.get("upload", last.payload.id));
      const earlier = isKept
        ? { pins: last.pins, payload: readPayload(broker.ledger, last.payload) }
        : undefined;
      return {
        type: stage.type,
        approval: { action: stage.action, params: { ...stage.pins, ...ofPacket } },
        lacks: stage.lacks,
        flags,
        may_go_routine:
          broker.connectors.get(stage.type)?.grantPins !== undefined &&
          stage.move?.to !== undefined &&
          !flags.some(({ name }) => name === NOT_OWN),
        description: await inspected.describe({ earlier, context }),
        approvers,
        last_look: last && {
          at: formatTime(last.at),
          pins: last.pins,
          was_opened: last.wasOpened === true,
          verdict: last.verdict,
        },
        findings: inspected.findings ?? [],
        quorum: {
          needed: Math.max(needed, 1),
          approved_by: distinct(approvals.map(({ approver }) => approver)),
        },
        automatic:
          stage.paramsSha256 === undefined &&
          operation.terms?.effects.some(({ action, automatic }) => action === stage.action && automatic) ===
            true,
      };
    }
    if ("faults" in checked && checked.faults[0]?.state === "retryable") return await refuse(checked.faults);
    // Nobody should read what can no longer land, so a stage gone stale returns to its agent now.
    const answer = await passBarrier(
      broker,
      membership,
      operation,
      { origin: { stage }, checked, lookedFor: [] },
      candidate,
    );
    if (answer.decision === "REJECT") return answer;
    throw new StaleCheck();
  } catch (error) {
    if (error instanceof EffectRefusal) return refuse([error.reason]);
    throw error;
  } finally {
    await candidate.discard();
  }
}
