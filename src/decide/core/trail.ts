// What the broker remembers of a line, whichever agent moves it: whose it is, and which sends to it may still arrive.
import { DAY } from "../../protocol/time.ts";
import type { Draft } from "./draft.ts";
import type { Intent, Move } from "./operation.ts";
import type { Trail } from "./records.ts";

/** How long a send that was not seen to end is taken to be able to land. */
export const WATCH = 7 * DAY;

function change(draft: Draft, line: string, next: (trail: Trail) => Partial<Trail>): void {
  const before = draft.get("trail", line) ?? { sends: [] };
  const { own, sends } = { ...before, ...next(before) };
  const open = sends.filter(({ until }) => until > draft.now);
  draft.put("trail", line, own || open.length > 0 ? { own, sends: open } : null);
}

export function noteSend(draft: Draft, { id, move, deadline }: Intent): void {
  if (!move) return;
  change(draft, move.line, ({ sends }) => ({
    sends: [...sends, { id, from: move.from, until: deadline + WATCH }],
  }));
}

/** It can arrive no more. An operator's word that it has not landed does not show that. */
export function endSend(draft: Draft, { id, move }: Intent): void {
  if (move) change(draft, move.line, ({ sends }) => ({ sends: sends.filter((send) => send.id !== id) }));
}

/** Somebody else can take away the same thing, so only the target's answer shows that such a send has arrived. */
export function noteSeen(draft: Draft, intent: Intent, wasTaken: boolean): void {
  if (wasTaken || !(intent.move?.isRewrite || intent.move?.to === undefined)) endSend(draft, intent);
}

/** A line stays its creator's through the moves of others, until its connector finds that they have taken it over. */
export function noteOwner(draft: Draft, agent: string, { line, from, to, others }: Move): void {
  change(draft, line, ({ own }) => {
    if (from !== undefined && own?.agent !== agent) return {};
    return { own: to !== undefined && others ? { agent, leftAt: to, others } : undefined };
  });
}
