import type { StoredFile } from "../../api/views.ts";
import { BARRIER, MERGED } from "../../api/vocabulary.ts";
import { hasVerifier, parseExpectation } from "../../lifecycle/expectation.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { unmetDependencies, verified } from "../core/attempts.ts";
import { type Draft, requestRule, rule } from "../core/draft.ts";
import { dropFile, type FileContent, keepFile } from "../core/files.ts";
import { unawaited } from "../core/followed.ts";
import { about, type Entry, type EventDraft, journal, unchangedAnswer } from "../core/journal.ts";
import {
  isClosed,
  isExecuted,
  isFollowing,
  isVerified,
  type Operation,
  promisesMerge,
  resultBlob,
  unjudged,
} from "../core/operation.ts";
import { childSendFault, type HolderRequest, unresolvedFault, workerFault } from "../core/rights.ts";
import { followersDue } from "../core/stages.ts";

export function expectedOf({ terms, history }: Operation): string | undefined {
  return terms?.expected ?? history.attempt.expected;
}

/** The last planned effect ends the work by itself, unless a file is still to be handed in. */
export function endsWithItsEffects(operation: Operation): boolean {
  const { terms } = operation;
  if (
    !terms ||
    isClosed(operation) ||
    isVerified(operation) ||
    parseExpectation(terms.expected).kind === "file"
  )
    return false;
  if (operation.followed?.end === "merged") return true;
  return (
    terms.expected !== MERGED &&
    terms.effects.every(({ action, params }) => params || isExecuted(operation, action))
  );
}

/** The parts of the entry that reports the work complete and hands its outcome to whoever judges it. */
export function completion(
  draft: Draft,
  working: Operation,
  { noChange, report, unseen }: Pick<CompletionRequest, "noChange" | "report" | "unseen">,
): { operation: Operation; entry: Partial<Entry> } {
  const operation = { ...unawaited(unjudged(working), "left"), question: undefined, notice: undefined };
  const expected = expectedOf(operation);
  const completed: EventDraft = {
    reason: noChange ? "no change" : undefined,
    ...report,
    event: "completed",
    actor: operation.to,
  };
  const seq = draft.nextSeq;
  // What has gone from its target may have been merged, or thrown away. Only a person can say which.
  if (noChange || expected === "review" || (expected === "effects" && unseen?.length)) {
    return {
      operation: { ...operation, review: { completion: seq, noChange } },
      entry: { events: [completed] },
    };
  }
  if (expected === "effects" || expected === MERGED) {
    const end = verified(draft, operation, BARRIER);
    return {
      operation: end.operation,
      entry: { ...end.entry, events: [completed, ...(end.entry.events ?? [])] },
    };
  }
  const verification = hasVerifier(expected) ? { completion: seq, dueAt: draft.now } : undefined;
  return { operation: { ...operation, verification }, entry: { events: [completed] } };
}

export interface CompletionRequest extends HolderRequest {
  noChange: boolean;
  files: (StoredFile & { content: FileContent })[];
  /** For the files of one request. */
  byteLimit?: number | undefined;
  report?: Partial<EventDraft> | undefined;
  /** Why effects that landed earlier cannot be seen at their targets now. */
  unseen?: Reason[] | undefined;
}

/** An operation keeps this many full requests' worth of files. */
const HAND_INS_KEPT = 10;
const MAX_FILES_KEPT = 1000;

function excessOf(kept: readonly StoredFile[], byteLimit = Number.POSITIVE_INFINITY): Reason | undefined {
  const limit = HAND_INS_KEPT * byteLimit;
  return kept.length > MAX_FILES_KEPT || kept.reduce((sum, { bytes }) => sum + bytes, 0) > limit
    ? reason(
        "limit_exceeded",
        `all that is handed in for one key is at most ${limit} bytes in ${MAX_FILES_KEPT} files`,
      )
    : undefined;
}

export const complete = requestRule((draft, request: CompletionRequest) => decideCompletion(draft, request));

export function decideCompletion(draft: Draft, request: CompletionRequest) {
  const { caller, key, noChange, files } = request;
  return about(draft, { kind: "complete", key, caller }, (operation, deny) => {
    const fault = workerFault(draft, operation, request);
    if (fault) return deny(fault);
    if (isVerified(operation))
      return request.unseen?.length ? deny(...request.unseen) : unchangedAnswer(operation);
    const rest = restOf(draft, operation);
    const faults = completionFaults(draft, operation, noChange || rest !== undefined);
    if (faults.length > 0) return deny(...faults);

    const stored = files.map(({ path, sha256, bytes }) => ({ path, sha256, bytes }));
    const earlier = operation.handedIn?.filter(({ path }) => !files.some((file) => file.path === path)) ?? [];
    const handedIn = stored.length > 0 ? [...earlier, ...stored] : operation.handedIn;
    const excess = excessOf(handedIn ?? [], request.byteLimit);
    if (excess) return deny(excess);
    const replaced = operation.handedIn?.filter(
      ({ sha256 }) => !handedIn?.some((file) => file.sha256 === sha256),
    );
    for (const { sha256 } of replaced ?? []) dropFile(draft, resultBlob(key, sha256));
    for (const { sha256, content } of files) keepFile(draft, resultBlob(key, sha256), content);
    if (rest) {
      const events = [{ event: "progress", reason: "handed in" } as const];
      return journal(
        draft,
        { ...rest, handedIn },
        { kind: "complete", decision: "handed_in", actor: caller.name, events },
      );
    }
    const { operation: next, entry } = completion(draft, { ...operation, handedIn }, request);
    return journal(draft, next, {
      ...entry,
      kind: "complete",
      decision: "completed",
      actor: caller.name,
      conditions: { evidence_unreachable: false },
      details: { handed_in: stored.length > 0 ? stored : undefined },
    });
  });
}

/** The work as it waits, if its agent's part is over and the end is another's: the merge, or the opening before that. */
function restOf(draft: Draft, operation: Operation): Operation | undefined {
  const handedIn = { ...unjudged(operation), question: undefined, notice: undefined };
  if (isFollowing(operation) && promisesMerge(operation))
    return { ...handedIn, followed: { ...operation.followed, isHandedIn: true } };
  const calling = { ...handedIn, followUpAt: draft.now };
  return !operation.executed && followersDue(calling).length > 0 ? calling : undefined;
}

function completionFaults(draft: Draft, operation: Operation, noChange: boolean): Reason[] {
  const { terms, stages, key } = operation;
  if (isClosed(operation)) return [reason("operation_ended", `${key} is closed`)];
  if (!terms) return [];
  const unresolved = unresolvedFault(operation) ?? childSendFault(draft, key);
  if (unresolved) return [unresolved];
  if (stages)
    return [
      reason(
        "effect_incomplete",
        `${stages.map(({ action }) => action).join(", ")} is still staged, until it is approved or denied`,
      ),
    ];
  const isNothingDone = (terms.expected === "effects" || terms.expected === MERGED) && !operation.executed;
  const owed = terms.effects.filter(
    ({ action, optional, params }) =>
      !params && (isNothingDone || !optional) && !isExecuted(operation, action),
  );
  if (owed.length > 0 && !noChange) {
    return [
      reason(
        "effect_incomplete",
        `${owed.map(({ action }) => action).join(", ")} is planned, and has not been done`,
      ),
    ];
  }
  if (terms.expected === MERGED && !noChange)
    return [reason("effect_incomplete", `${key} has no pull request to be merged`)];
  return unmetDependencies(draft, terms.dependsOn);
}

/** One broker takes a verification that is due, for as long as the verifier may run. */
export const takeVerification = rule((draft, { key, leaseMs }: { key: string; leaseMs: number }) => {
  const operation = draft.get("operation", key);
  const due = operation?.verification;
  if (!operation || !due || due.dueAt > draft.now) return undefined;
  draft.put("operation", key, { ...operation, verification: { ...due, dueAt: draft.now + leaseMs } });
  return operation;
});

export interface VerifierFinding {
  outcome: "verified" | "failed" | "unreachable";
  /** A few words for the chain, with nothing quoted from the evidence. */
  cause: string;
}

export const recordVerdict = rule(
  (
    draft,
    { key, completion, finding }: { key: string; completion: number; finding: VerifierFinding },
  ): void => {
    const operation = draft.get("operation", key);
    if (operation?.verification?.completion !== completion) return;
    const expected = expectedOf(operation);
    const heading = {
      kind: "verification",
      decision: finding.outcome,
      actor: BARRIER,
      details: { expected_artifact: expected },
    };
    if (finding.outcome === "verified") {
      const end = verified(draft, operation, BARRIER);
      journal(draft, end.operation, { ...end.entry, ...heading });
      return;
    }
    const isFailed = finding.outcome === "failed";
    const reasons = [
      reason(isFailed ? "outcome_not_observed" : "evidence_unreachable", `${expected}: ${finding.cause}`),
    ];
    journal(draft, unjudged(operation), {
      ...heading,
      reasons,
      events: isFailed ? [{ event: "outcome_failed", reason: finding.cause }] : [],
      conditions: isFailed ? undefined : { evidence_unreachable: true },
      notice: { kind: isFailed ? "failed" : "unknown", reasons },
    });
  },
);
