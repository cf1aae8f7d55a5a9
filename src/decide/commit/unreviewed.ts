// When may a grant stand in for a person's review? Not once they have said no, and if it is routine or needs no ticket, only on the agent's own line.
import type { SignedGrant } from "../../api/effects.ts";
import type { Flag } from "../../api/review.ts";
import { FLAG_RULES } from "../../api/routine.ts";
import { literalPrefix } from "../../protocol/glob.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Draft } from "../core/draft.ts";
import type { Effect, Move, Operation } from "../core/operation.ts";
import { type Grant, type Line, ofAgent } from "../core/records.ts";
import { type OneOffContent, repeatCause } from "../core/repeats.ts";

const suspensionsOf = ({ to, terms }: Operation) => (terms?.arenas ?? []).map((arena) => ofAgent(to, arena));

/** A denial or cancellation holds for the whole place, so that other work or another name dodges nothing. */
export function suspend(draft: Draft, operation: Operation): void {
  for (const id of suspensionsOf(operation)) draft.put("suspension", id, { key: operation.key });
}

/** It takes the approval of a move, or of the kind of effect that was stopped. That of a comment will not do. */
export function endSuspension(draft: Draft, operation: Operation, { type, move }: Effect): void {
  for (const id of suspensionsOf(operation)) {
    const { key } = draft.get("suspension", id) ?? {};
    if (key && (move || draft.get("operation", key)?.terms?.effects[0]?.type === type))
      draft.put("suspension", id, null);
  }
}

/** Why this grant does not spare the effect its review. */
export function reviewFault(
  draft: Draft,
  operation: Operation,
  grant: Grant,
  move: Move | undefined,
  { flags, oneOff }: { flags: readonly Flag[]; oneOff: OneOffContent | undefined },
): Reason | undefined {
  const [stopped] = suspensionsOf(operation).flatMap((id) => draft.get("suspension", id) ?? []);
  const { ticketless, routine } = grant.signed;
  const cause = stopped
    ? `${stopped.key} was denied or cancelled, and no person has approved anything of ${operation.to} there since`
    : (routine && notRoutine(grant, flags)) ||
      (oneOff && repeatCause(draft, grant.signed.limits, oneOff)) ||
      ((ticketless || routine) && !oneOff && notOwn(draft, operation.to, grant.signed, move));
  return cause ? reason("review_required", cause) : undefined;
}

function notRoutine({ signed: { id, routine }, routineEnded }: Grant, flags: readonly Flag[]) {
  if (routineEnded) return `a denial has ended the routine pushes of grant ${id}`;
  if (routine !== FLAG_RULES) return `grant ${id} was signed for other rules of what is routine`;
  return flags.length > 0 && `it ${flags.map(({ message }) => message).join("; it ")}`;
}

function notOwn(draft: Draft, agent: string, grant: SignedGrant, move: Move | undefined): string | undefined {
  if (!move) return `it cannot be ${agent}'s own`;
  const [flag] = notOwnFlags(agent, move, draft.get("line", ofAgent(agent, move.line)));
  if (flag) return `it ${flag.message}`;
  const isAnyName = move.from === undefined && !literalPrefix(grant.branches);
  return isAnyName
    ? `it is a new branch, and the grant's pattern ${grant.branches} does not begin with fixed text such as agent/`
    : undefined;
}

export const NOT_OWN = "not_own_branch";

export function notOwnFlags(agent: string, move: Omit<Move, "line">, line: Line | undefined): Flag[] {
  const cause = move.isShared
    ? "it is the default branch, or one that everybody shares"
    : move.from !== undefined &&
      move.from !== line?.ownAt &&
      "the broker has no record of creating the branch for it, or somebody else has pushed to it";
  return cause ? [{ name: NOT_OWN, message: `is not on ${agent}'s own branch: ${cause}` }] : [];
}

/** A line is an agent's own from when the broker creates it, for as long as each move starts where the last one ended. */
export function noteMove(draft: Draft, agent: string, { line, from, to }: Move): void {
  const id = ofAgent(agent, line);
  const before = draft.get("line", id);
  const isOwn = from === undefined || from === before?.ownAt;
  if (isOwn || before) draft.put("line", id, { ...before, ownAt: isOwn ? to : undefined });
}
