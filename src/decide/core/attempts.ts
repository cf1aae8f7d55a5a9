import { BARRIER } from "../../api/vocabulary.ts";
import type { Claim } from "../../ledger/claim-record.ts";
import { completed, dependencyFaults, released } from "../../ledger/holding.ts";
import type { Reason } from "../../protocol/reasons.ts";
import type { Draft } from "./draft.ts";
import { unawaited } from "./followed.ts";
import { INDEX } from "./indexes.ts";
import { type Entry, type EventDraft, journal } from "./journal.ts";
import { isClosed, isVerified, type Operation, promisesMerge, unjudged } from "./operation.ts";
import { retried, unstaged } from "./stages.ts";

/** A redelivery leaves the signed packet alone, and is told apart by its number. */
export function redelivery(operation: Operation, cause: string): EventDraft & { handoff_id: string } {
  const { terms, attemptIds, history } = operation;
  return {
    event: "delegated",
    handoff_id: `${terms?.id ?? attemptIds?.[0]}#${history.attempts + 1}`,
    expected_artifact: terms?.expected ?? history.attempt.expected,
    trace_id: history.attempt.traceId,
    reason: cause,
  };
}

/** Ends the live claim, if there is one, and everything that its holder had pending. */
export function fencedOut(draft: Draft, operation: Operation): Operation {
  const claim = draft.claim(operation.key);
  if (claim?.state === "RESERVED") draft.put("claim", operation.key, released(claim, draft.now));
  return { ...unawaited(unjudged(unstaged(draft, operation))), question: undefined };
}

/** The parts of the entry that ends the work as verified. Its claim completes, and its dependants go on. */
export function verified(
  draft: Draft,
  operation: Operation,
  verifier: string,
): { operation: Operation; entry: Partial<Entry> } {
  const claim = operation.terms && draft.claim(operation.key);
  if (claim) draft.put("claim", operation.key, completed(claim, draft.now));
  for (const dependant of dependantsOf(draft, operation.key)) {
    if (dependant.stages) draft.put("operation", dependant.key, retried(dependant, draft.now));
    if (dependant.startsAfter && !isClosed(dependant)) offerOnceMerged(draft, dependant, operation.key);
  }
  return {
    operation: { ...unawaited(unjudged(operation), "left"), question: undefined },
    entry: {
      events: [{ event: "outcome_verified", actor: verifier }],
      notice: { kind: "verified", by: verifier },
    },
  };
}

/** The dependencies that a worker would lack if it began now, since their changes reach the base only by a merge. */
export function unmerged(draft: Draft, dependsOn: readonly string[]): string[] | undefined {
  const keys = dependsOn.filter((key) => {
    const dependency = draft.get("operation", key);
    return dependency && promisesMerge(dependency) && !isVerified(dependency);
  });
  return keys.length > 0 ? keys : undefined;
}

function offerOnceMerged(draft: Draft, dependant: Operation, merged: string): void {
  const left = dependant.startsAfter?.filter((key) => key !== merged) ?? [];
  journal(
    draft,
    { ...dependant, startsAfter: left.length > 0 ? left : undefined },
    {
      kind: "dependency",
      decision: "met",
      actor: BARRIER,
      events: left.length > 0 ? [] : [redelivery(dependant, `${merged} is verified`)],
    },
  );
}

function dependantsOf(draft: Draft, key: string): Operation[] {
  return draft.find(INDEX.dependantsOf(key)).flatMap((each) => draft.get("operation", each) ?? []);
}

/** Why work that depends on these keys must wait. Work with no packet has no claim, so its verdict says. */
export function unmetDependencies(draft: Draft, keys: readonly string[]): Reason[] {
  const claim = (key: string): Claim | undefined => {
    const operation = draft.get("operation", key);
    if (!operation || operation.terms) return draft.claim(key);
    return { state: isVerified(operation) ? "COMPLETED" : "RESERVED" };
  };
  return dependencyFaults(keys, { claim });
}

export function closedDependency(draft: Draft, dependsOn: readonly string[]): string | null {
  const isClosedKey = (key: string) => {
    const dependency = draft.get("operation", key);
    return dependency !== undefined && isClosed(dependency);
  };
  return dependsOn.find(isClosedKey) ?? null;
}

/** To be called once the work under `key` has closed, or has been taken up again. */
export function tellDependants(draft: Draft, key: string): void {
  for (const dependant of dependantsOf(draft, key)) {
    const closed = closedDependency(draft, dependant.terms?.dependsOn ?? []);
    if (isClosed(dependant) || closed === (dependant.history.conditions?.dependency_cancelled ?? null))
      continue;
    journal(draft, dependant, {
      kind: "dependency",
      decision: closed === null ? "reopened" : "closed",
      actor: BARRIER,
      conditions: { dependency_cancelled: closed },
      notice:
        closed === null
          ? undefined
          : { kind: "failed", text: `${closed}, which this depends on, will not complete` },
    });
  }
}
