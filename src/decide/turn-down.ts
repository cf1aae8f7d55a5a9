import type { RefusalAnswer } from "../api/views.ts";
import { BARRIER } from "../api/vocabulary.ts";
import { type Reason, refusal } from "../protocol/reasons.ts";
import { HOUR, SECOND } from "../protocol/time.ts";
import { unjudged } from "./attempts.ts";
import type { Draft } from "./draft.ts";
import { describe } from "./effect.ts";
import { type Entry, journal } from "./journal.ts";
import type { Operation, Proposal, Stage } from "./operation.ts";
import { unstaged, withoutStrandedFollowers, withStage } from "./staging.ts";

/** After this many passing faults in a row, the broker stops trying a stage and waits for an operator. */
const MAX_STAGE_FAILURES = 8;
const LONGEST_PAUSE = 2 * HOUR;

export interface Rejection {
  faults: Reason[];
  proposal?: Partial<Proposal> | undefined;
  stage: Stage | undefined;
  /** How long the target has asked to be left alone. */
  retryAfterMs?: number | undefined;
}

function backedOff(stage: Stage, { faults, retryAfterMs = 0 }: Rejection, now: number): Stage {
  const failures = stage.failures + 1;
  const givesUp = failures >= MAX_STAGE_FAILURES;
  const pause = Math.min(LONGEST_PAUSE, Math.max(2 ** failures * SECOND, Math.ceil(retryAfterMs)));
  const awaits = `${givesUp ? "operator" : "retry"}:${faults[0]?.code}`;
  return { ...stage, failures, awaits, lacks: faults, retryAt: givesUp ? undefined : now + pause };
}

/**
 * Refuses a proposal that was the holder's to make. A stage returns to its agent, unless the fault may pass:
 * then the broker tries again, a bounded number of times.
 */
export function turnDown(
  draft: Draft,
  operation: Operation,
  rejection: Rejection,
  extra?: Partial<Entry>,
): RefusalAnswer {
  const { faults, proposal, stage } = rejection;
  const answer = refusal(faults);
  const mayPass = answer.state === "retryable";
  const entry: Entry = {
    ...extra,
    kind: "effect",
    decision: mayPass ? "errored" : "denied",
    actor: stage ? BARRIER : operation.to,
    reasons: faults,
    details: describe(proposal ?? stage),
  };
  const { receipt } =
    stage && mayPass
      ? journal(draft, withStage(operation, backedOff(stage, rejection, draft.now)), entry)
      : journal(
          draft,
          unjudged(
            withoutStrandedFollowers(draft, stage ? unstaged(draft, operation, stage.action) : operation),
          ),
          {
            ...entry,
            events: [{ event: "progress", reason: faults[0]?.code }],
            notice: { kind: "refused", reasons: faults },
          },
        );
  return { ...answer, key: operation.key, receipt };
}
