// When may a grant stand in for a person's review? Not once they have said no, and with no ticket only on a line that is the agent's own.
import type { SignedGrant } from "../../api/effects.ts";
import { literalPrefix } from "../../protocol/glob.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import type { Draft } from "../core/draft.ts";
import type { Move, Operation } from "../core/operation.ts";
import { ofAgent } from "../core/records.ts";

const suspensionsOf = ({ to, terms }: Operation) => (terms?.arenas ?? []).map((arena) => ofAgent(to, arena));

/** A denial or cancellation holds for the whole place, so that other work or another name dodges nothing. */
export function suspend(draft: Draft, operation: Operation): void {
  for (const id of suspensionsOf(operation)) draft.put("suspension", id, { key: operation.key });
}

export function endSuspension(draft: Draft, operation: Operation): void {
  for (const id of suspensionsOf(operation))
    if (draft.get("suspension", id)) draft.put("suspension", id, null);
}

/** Why this grant does not spare the effect its review. */
export function reviewFault(
  draft: Draft,
  operation: Operation,
  grant: SignedGrant,
  move: Move | undefined,
  isOneOff: boolean,
): Reason | undefined {
  const [stopped] = suspensionsOf(operation).flatMap((id) => draft.get("suspension", id) ?? []);
  const cause = stopped
    ? `${stopped.key} was denied or cancelled, and no person has approved anything of ${operation.to} there since`
    : grant.ticketless && !isOneOff && notOwn(draft, operation.to, grant, move);
  return cause ? reason("review_required", cause) : undefined;
}

function notOwn(draft: Draft, agent: string, grant: SignedGrant, move: Move | undefined): string | undefined {
  if (!move || move.isShared) return `it is the default branch, or cannot be ${agent}'s own`;
  if (move.from === undefined)
    return literalPrefix(grant.branches)
      ? undefined
      : `it is a new branch, and ${grant.branches} has no literal prefix`;
  return draft.get("line", ofAgent(agent, move.line))?.ownAt === move.from
    ? undefined
    : `the broker did not create the branch for ${agent}, or somebody else has pushed to it`;
}

/** A line is an agent's own from when the broker creates it, for as long as each move starts where the last one ended. */
export function noteMove(draft: Draft, agent: string, { line, from, to }: Move): void {
  const id = ofAgent(agent, line);
  const before = draft.get("line", id);
  const isOwn = from === undefined || from === before?.ownAt;
  if (isOwn || before) draft.put("line", id, { ...before, ownAt: isOwn ? to : undefined });
}
