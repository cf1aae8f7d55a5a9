// What should be done about an operation, and whether that takes a person. The board and `waybill status` both show this.
import type { Need } from "../../api/needs.ts";
import { LOOK_YOURSELF } from "../../api/unknown-text.ts";
import type { RecoveryStep } from "../../api/views.ts";
import type { OperationState } from "../../api/vocabulary.ts";
import { keyArgument, resumeCommand, type WaitKind, waitKindOf } from "../../api/wording.ts";
import { CAUSES, type Cause } from "../../lifecycle/causes.ts";
import type { Classification } from "../../lifecycle/classify.ts";
import { hasVerifier } from "../../lifecycle/expectation.ts";
import { fittingStep, type Patient } from "../../lifecycle/recovery.ts";
import { explain } from "../../protocol/reasons.ts";
import { distinct } from "../../protocol/values.ts";
import { type Operation, principalOf, stagesToReview } from "./operation.ts";

export interface Advice {
  /** Whole sentences. Commands are in backticks, and KEY stands for the operation's key. */
  response: string;
  need?: Need | undefined;
  /** Present if it says more than the cause does. */
  summary?: string | undefined;
}

type Work = Omit<Operation, "status">;
type Adviser = (work: Work, classification: Classification) => Advice;

const ofOperator = (action: Need["action"], ...people: string[]): Need => ({
  action,
  for: people,
  operators: true,
});
const of = (action: Need["action"], ...people: string[]): Need => ({ action, for: people, operators: false });
const namesIn = (awaited = "") => awaited.replace(/^\w+:/, "").split(",").filter(Boolean);

export function patientOf(work: Work, classification: Classification): Patient {
  const { terms, history, idempotent, recovery } = work;
  return {
    classification,
    expected: terms?.expected ?? history.attempt.expected,
    packet: terms && { onFailure: terms.onFailure, budgetUsd: terms.budgetUsd },
    idempotent: idempotent === true,
    recovery,
  };
}

/** The recovery step to offer a person. One that is running, or that was taken and would change nothing again, is not. */
export function stepToOffer(
  work: Work,
  classification: Classification,
): { step: RecoveryStep } | { obstacle: string } {
  const fitting = fittingStep(patientOf(work, classification));
  if ("obstacle" in fitting || classification.state !== "failed_outcome") return fitting;
  const { verification, recovery, history, to } = work;
  if (verification) return { obstacle: "its outcome is being checked now" };
  const isAsked =
    recovery?.lastStep === "request_artifact" && recovery.lastAt >= (history.attempt.report?.time ?? 0);
  return fitting.step === "request_artifact" && isAsked
    ? { obstacle: `${to} has been asked for the result already` }
    : fitting;
}

/** The people whose signature it waits for. Undefined if there is nothing to review. */
export function reviewersOf(work: Work): string[] | undefined {
  const stages = stagesToReview(work);
  if (stages.length > 0) return distinct(stages.flatMap(({ awaits }) => namesIn(awaits)));
  return work.review && [principalOf(work)];
}

const STEP_ADVICE: Record<RecoveryStep, (to: string) => string> = {
  redeliver: (to) => `Check that ${to} is running. Then an operator offers it the work again`,
  fence_and_redeliver: (to) => `If ${to} has stopped, an operator takes the work from it and offers it again`,
  verify: () =>
    "Do not have the work done twice. Once the cause is mended, an operator has the outcome checked again",
  request_artifact: (to) => `Do not have the work done twice. An operator asks ${to} to hand in the result`,
};

const recovering: Adviser = (work, classification) => {
  const { to, from, terms, history, verification } = work;
  const { expected } = history.attempt;
  const isFailed = classification.state === "failed_outcome";
  if (isFailed && !terms && !hasVerifier(expected) && expected !== "review")
    return {
      need: ofOperator("judge", from),
      response: `Nothing checks this outcome by itself, so look at what ${to} did. If it is right, run \`waybill report KEY outcome_verified\`. If not, end it with \`waybill cancel KEY\`.`,
    };
  const offer = stepToOffer(work, classification);
  if ("step" in offer)
    return {
      need: ofOperator("recover"),
      response: `${STEP_ADVICE[offer.step](to)}, with \`waybill recover KEY\`.`,
    };
  if (verification) return { response: "Its outcome is being checked again now. Wait for the result." };
  const need = ofOperator("cancel", principalOf(work));
  if (isFailed)
    return {
      need,
      response: `${to} has been asked for the result. If none comes, end the work with \`waybill cancel KEY\`.`,
    };
  const again = `waybill report KEY delegated --to ${keyArgument(to)} --attempt retry-${history.attempts}`;
  return {
    need,
    response: `This work was not marked as safe to do twice, so Waybill will not offer it again. End it with \`waybill cancel KEY\`. Or, if a second try is safe, ${from} starts one with \`${again}\`.`,
  };
};

const reviewing = (work: Work): Advice => {
  const people = reviewersOf(work) ?? [];
  return {
    need: people.length > 0 ? of("review", ...people) : ofOperator("review"),
    response: "Review it with `waybill approve KEY`.",
  };
};

function merging(work: Work): Advice {
  const [, , obstacle] = work.awaited?.split(":") ?? [];
  const need = ofOperator("merge", principalOf(work));
  if (obstacle === undefined) return { need, response: "Merge or close the pull request on its own page." };
  if (obstacle === "checks") return { response: "Nothing needs doing until its checks have finished." };
  if (obstacle === "failed" || obstacle === "conflict")
    return work.followed?.isHandedIn
      ? {
          need,
          response: `${work.to} has stopped without mending this. Mend or close the pull request, or say what to do with \`waybill tell KEY TEXT\`.`,
        }
      : { response: `Mending this is the next step for ${work.to}.` };
  return {
    need,
    response: "Open the pull request, clear what stands in its way, and then merge or close it.",
  };
}

const BY_ITSELF = { response: "Nothing needs doing here. It goes on by itself after that." };

const WAITS: Record<WaitKind, (work: Work) => Advice> = {
  approval: reviewing,
  review: reviewing,
  merge: merging,
  answer: ({ awaited }) => ({
    need: ofOperator("answer", ...namesIn(awaited)),
    response: "Reply with `waybill answer KEY TEXT`.",
  }),
  dependency: () => BY_ITSELF,
  landing: () => BY_ITSELF,
  retry: () => ({ response: "Nothing needs doing yet. The broker tries again by itself." }),
  resume: () => ({
    need: ofOperator("resume"),
    response: "An operator lifts the hold with `waybill resume`.",
  }),
  pause: ({ awaited }) => ({
    need: ofOperator("resume"),
    response: `An operator lets it go on with \`${resumeCommand({ agent: namesIn(awaited)[0] })}\`.`,
  }),
  operator: () => ({
    need: ofOperator("resolve"),
    response:
      "The broker has stopped trying. An operator mends the cause, and then has it try again with `waybill resolve KEY`.",
  }),
  proposal: (work) =>
    refusedForOperator(work) ?? {
      response: `The next step is for ${work.to}, which has been told why it was refused.`,
    },
};

/** These say that somebody has stopped the work on purpose, or that the caller was the wrong one. */
const NOTHING_TO_MEND = ["not_permitted", "broker_on_hold", "agent_paused", "effect_outcome_unknown"];

/** A refusal that its agent cannot get past by itself, such as that of a protected branch. */
function refusedForOperator({ notice, to }: Work): Advice | undefined {
  const reasons = notice?.kind === "refused" ? notice.reasons : undefined;
  const fault = reasons?.find(
    ({ code }) => explain(code)?.actor === "operator" && !NOTHING_TO_MEND.includes(code),
  );
  return (
    fault && {
      need: ofOperator("mend"),
      summary: `what it proposed was refused: ${fault.message.slice(0, 300).toWellFormed()}`,
      response: `An operator mends the cause, and then asks ${to} to try again with \`waybill tell KEY TEXT\`. Or end the work with \`waybill cancel KEY\`.`,
    }
  );
}

/** A wait that the agent reported by itself holds nothing that could be approved or answered. */
function reportedWait(work: Work): Advice {
  const kind = waitKindOf(work.history.attempt.report?.reason);
  const namesPerson = kind === "approval" || kind === "review" || kind === "answer" || kind === "operator";
  if (!namesPerson || work.notice?.kind === "told")
    return { response: `${work.to} reported this wait by itself. It lasts until ${work.to} reports again.` };
  return {
    need: ofOperator("reply", principalOf(work)),
    response: `${work.to} says that it waits for a person. Reply with \`waybill tell KEY TEXT\`.`,
  };
}

const usual: Adviser = (_work, { cause }) => ({ response: CAUSES[cause].response });
const usualFor =
  (need: (work: Work) => Need): Adviser =>
  (work, classification) => ({ ...usual(work, classification), need: need(work) });
const disputed = usualFor(() => ofOperator("resolve"));
const forSender = usualFor((work) => ofOperator("amend", principalOf(work)));

const findingOut: Adviser = ({ intent, doubts }, { cause }) => {
  const need = ofOperator("reconcile");
  if (intent?.needsFinding) return { need, response: `Do not send it again. ${LOOK_YOURSELF}` };
  const { response } = CAUSES[cause];
  const otherwise =
    "If the broker cannot tell, look at the target, and run `waybill reconcile KEY --executed` or `waybill reconcile KEY --not-executed`.";
  return { need, response: doubts ? `${response} ${otherwise}` : response };
};

/** Work with no ticket stays open for its agent's next request, though that agent may be long gone. */
function betweenRequests({ terms, executed, intent, stages, notice, to }: Work): string | undefined {
  if (!terms?.ticketless || intent || stages) return undefined;
  if (notice?.kind === "denied") return `it was sent back, and ${to} may try again`;
  if (notice?.kind === "refused") return `its last request was refused, and ${to} may try again`;
  return executed && "its last change has landed, and more may follow";
}

const ADVISERS: Record<Cause, Adviser> = {
  not_delegated: disputed,
  two_acceptors: disputed,
  artifact_differs: disputed,
  earlier_attempt_active: disputed,
  self_verified: disputed,
  untrusted_writer: disputed,
  evidence_unreachable: disputed,
  effect_unknown: findingOut,
  expired: forSender,
  dependency_cancelled: forSender,
  outcome_failed: recovering,
  never_verified: recovering,
  no_progress: recovering,
  never_accepted: recovering,
  waiting(work) {
    const kind = waitKindOf(work.awaited);
    return kind ? WAITS[kind](work) : work.awaited === undefined ? reportedWait(work) : BY_ITSELF;
  },
  active: (work, classification) =>
    refusedForOperator(work) ?? { ...usual(work, classification), summary: betweenRequests(work) },
  verifying: usual,
  delegated: usual,
  receiver_busy: usual,
  outcome_verified: usual,
  rejected: usual,
  cancelled: usual,
};

export const adviceFor: Adviser = (work, classification) =>
  ADVISERS[classification.cause](work, classification);

export const MAY_BE_LISTED_FIRST: readonly OperationState[] = ["waiting", "working"];

/** Troubled work is listed first by its state. This marks the rest of what needs a person, for the index. */
export function isListedFirst(work: Work, classification: Classification): true | undefined {
  return (
    (MAY_BE_LISTED_FIRST.includes(classification.state) && adviceFor(work, classification).need && true) ||
    undefined
  );
}
