import type { InputOf, OutputOf } from "../../api/endpoints.ts";
import type { Answer } from "../../api/views.ts";
import { mayReview } from "../../decide/commit/approve.ts";
import { cancel as cancelRule } from "../../decide/commit/stop.ts";
import { stepToOffer } from "../../decide/core/advice.ts";
import { complete as completeRule } from "../../decide/work/complete.ts";
import { tell as tellRule } from "../../decide/work/messages.ts";
import { lifecycleLimits } from "../../decide/work/new-packet.ts";
import { answer as answerRule, ask as askRule } from "../../decide/work/questions.ts";
import { recover as recoverRule, release as releaseRule } from "../../decide/work/recover.ts";
import { delegate, report as reportRule } from "../../decide/work/report.ts";
import { classify } from "../../lifecycle/classify.ts";
import { WaybillError } from "../../protocol/errors.ts";
import { reason } from "../../protocol/reasons.ts";
import { lookForEnd } from "../background/follower.ts";
import { verifierFaults } from "../background/verifiers.ts";
import { unseenNow } from "../commit/confirm.ts";
import { decide, digestOf, findVisible, type Request, refuseFor, requireVisible } from "../context.ts";
import { limitsOf } from "../home/settings.ts";
import { viewFor } from "../queries/stops.ts";
import { readAttachments } from "./attachments.ts";

function holderOf(
  { broker, caller }: Request,
  { key, claim_token }: { key: string; claim_token?: string | undefined },
) {
  return { caller, key, tokenSha256: digestOf(broker, claim_token) };
}

export async function report(request: Request, input: InputOf<"report">): Promise<Answer> {
  const { broker, caller, membership } = request;
  const { key, event, handoff_id, expected_artifact, trace_id, to, idempotent, limits, traceparent } = input;
  const fields = { handoff_id, expected_artifact, trace_id, reason: input.reason };
  if (event !== "delegated") {
    if ([to, idempotent, limits, traceparent].some((value) => value !== undefined)) {
      throw new WaybillError(
        "request_malformed",
        "to, idempotent, limits and traceparent go only with delegated",
      );
    }
    return decide(broker, reportRule, { ...holderOf(request, input), event: { ...fields, event } });
  }
  if (to === undefined) throw new WaybillError("request_malformed", "to: delegated must name the receiver");
  const policy = membership.registry.agents.get(to)?.policy;
  if (!policy)
    return refuseFor(request, "event", key, [reason("unknown_agent", `${to} is not in the registry`, "to")]);
  // An agent may always track work that it does itself, such as that of its subagents.
  const isTrusted = to === caller.name || (policy.trustedSenders?.includes(caller.name) ?? true);
  const faults = isTrusted
    ? verifierFaults(broker.home.settings, expected_artifact, false)
    : [reason("sender_not_trusted", `${to} takes no work from ${caller.name}`)];
  if (faults.length > 0) return refuseFor(request, "event", key, faults);
  return decide(broker, delegate, {
    caller,
    key,
    to,
    traceparent,
    event: { ...fields, event },
    idempotent: idempotent === true,
    limits: lifecycleLimits(policy, limits),
  });
}

export async function complete(request: Request, input: InputOf<"complete">): Promise<Answer> {
  const files = readAttachments(request, input.files);
  if (await findVisible(request, input.key)) await lookForEnd(request.broker, input.key);
  const operation = await findVisible(request, input.key);
  return decide(request.broker, completeRule, {
    unseen: operation && (await unseenNow(request.broker, operation)),
    ...holderOf(request, input),
    files,
    byteLimit: limitsOf(request.broker.home.settings).attachmentBytes,
    noChange: input.no_change === true,
  });
}

export function cancel({ broker, caller }: Request, input: InputOf<"cancel">): Promise<Answer> {
  return decide(broker, cancelRule, { caller, ...input });
}

export async function tell(request: Request, { key, text }: InputOf<"tell">): Promise<Answer> {
  const { broker, caller, membership } = request;
  const operation = await findVisible(request, key);
  return decide(broker, tellRule, {
    caller,
    key,
    text,
    textSha256: broker.crypto.sha256(text),
    mayReview: operation !== undefined && mayReview(membership.registry, caller, operation),
  });
}

export function ask(request: Request, { text, to: name, ...holder }: InputOf<"ask">): Promise<Answer> {
  const { broker, membership } = request;
  const to =
    name === undefined
      ? undefined
      : { name, isHuman: membership.registry.agents.get(name)?.isHuman === true };
  return decide(broker, askRule, {
    ...holderOf(request, holder),
    to,
    text,
    textSha256: broker.crypto.sha256(text),
  });
}

export function answer(
  { broker, caller }: Request,
  { key, text, question }: InputOf<"answer">,
): Promise<Answer> {
  return decide(broker, answerRule, { caller, key, text, question, textSha256: broker.crypto.sha256(text) });
}

export function release({ broker, caller }: Request, { key, force }: InputOf<"release">): Promise<Answer> {
  return decide(broker, releaseRule, { caller, key, force: force === true });
}

export async function previewRecovery(
  request: Request,
  { key }: InputOf<"previewRecovery">,
): Promise<OutputOf<"previewRecovery">> {
  const operation = await requireVisible(request, key);
  return {
    operation: await viewFor(request, operation),
    steps_taken: operation.recovery?.attempts ?? 0,
    ...stepToOffer(operation, classify(operation.history, request.broker.ledger.now())),
  };
}

export function recover({ broker, caller }: Request, input: InputOf<"recover">): Promise<Answer> {
  return decide(broker, recoverRule, { caller, ...input });
}
