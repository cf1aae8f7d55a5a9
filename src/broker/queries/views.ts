import type { Brief, OperationView } from "../../api/views.ts";
import { adviceFor, reviewersOf } from "../../decide/core/advice.ts";
import { effectOnly } from "../../decide/core/effect.ts";
import { type Followed, type Operation, stageOf, type Terms } from "../../decide/core/operation.ts";
import { classify } from "../../lifecycle/classify.ts";
import { statusOf } from "../../lifecycle/status.ts";
import { describeObstacle } from "../../lifecycle/story.ts";
import type { Handoff } from "../../protocol/packet.ts";
import type { Policy } from "../../protocol/policy.ts";
import { formatTime } from "../../protocol/time.ts";

export function viewOf(operation: Operation, now: number): OperationView {
  const { key, from, to, terms, status, stages, question, notice, traceparent } = operation;
  const live = statusOf(key, operation.history, now);
  const { response, need, summary = live.summary } = adviceFor(operation, classify(operation.history, now));
  return {
    ...live,
    summary,
    response,
    need,
    reviewers: reviewersOf(operation),
    title: terms?.ticketless && (terms.branches?.[0] ?? terms.summary.replace(/, with no ticket$/, "")),
    from,
    to,
    since: formatTime(live.state === status.state ? status.since : (status.changesAt ?? now)),
    purpose: terms?.summary,
    depends_on: terms?.dependsOn.length ? terms.dependsOn : undefined,
    parent: terms?.parent,
    grant: terms?.grant,
    ticketless: terms?.ticketless && true,
    traceparent,
    staged: stages?.map((stage) => ({ ...effectOnly(stage), lacks: stage.lacks })),
    question: question && { id: question.id ?? 0, to: question.to, text: question.text },
    notice,
    pull_request: operation.followed?.link,
    escalated: operation.recovery?.escalated,
  };
}

const ENDS = {
  merged: "It was merged.",
  closed: "It was closed without a merge.",
  left: "The work has ended, so the broker no longer follows it.",
};

export function describeFollowed({ end, awaits }: Followed): string {
  if (end) return ENDS[end];
  if (awaits === undefined) return "The broker has not noted how it stands.";
  return `It ${describeObstacle(awaits.split(":")[2])}.`;
}

export function briefOf(operation: Operation, terms: Terms, handoff: Handoff, policy: Policy): Brief {
  return {
    key: operation.key,
    from: operation.from,
    purpose: handoff.purpose,
    packet_sha256: terms.packetSha256,
    expires_at: formatTime(terms.expiresAt),
    expected_artifact: terms.expected,
    owned_paths: terms.ownedPaths,
    forbidden_paths: policy.forbiddenPaths,
    depends_on: terms.dependsOn,
    traceparent: operation.traceparent,
    files: terms.files,
    effects: terms.effects.map(({ action, type, optional }) => ({
      action,
      type,
      optional,
      params: handoff.planned_actions?.find(({ name }) => name === action)?.params ?? {},
      ...progressOf(operation, action),
    })),
  };
}

function progressOf(
  operation: Operation,
  action: string,
): Pick<Brief["effects"][number], "state" | "pins" | "output"> {
  const done = operation.executed?.find((effect) => effect.action === action);
  if (done) return { state: "executed", pins: done.pins, output: done.output?.value };
  const started = [operation.intent, ...(operation.doubts ?? [])].find((effect) => effect?.action === action);
  if (started) return { state: "unknown", pins: started.pins };
  const stage = stageOf(operation, action);
  return stage ? { state: "staged", pins: stage.pins } : { state: "open" };
}
