// Words that come to an agent unasked. A proposal clears its notice, so they are kept apart until it has been given them.
import { reason } from "../../protocol/reasons.ts";
import { type Caller, requestRule, rule } from "../core/draft.ts";
import { about, journal } from "../core/journal.ts";
import { isClosed, isVerified, type Message, type Operation } from "../core/operation.ts";
import { notPermitted } from "../core/rights.ts";

const MAX_UNHEARD = 20;

/** Its agent has something to do again. */
export function withMessage(operation: Operation, message: Message): Operation {
  const { unheard = [], followed } = operation;
  return {
    ...operation,
    unheard: [...unheard, message].slice(-MAX_UNHEARD),
    followed: followed && { ...followed, isHandedIn: undefined },
  };
}

interface Telling {
  caller: Caller;
  key: string;
  /** Whether the caller is the sender or one of the receiver's approvers. */
  mayReview: boolean;
  text: string;
  textSha256: string;
}

export const tell = requestRule((draft, { caller, key, mayReview, text, textSha256 }: Telling) =>
  about(draft, { kind: "message", key, caller }, (operation, deny) => {
    if (!mayReview) return deny(notPermitted("the sender or an approver", "tell its agent something"));
    if (isVerified(operation) || isClosed(operation))
      return deny(reason("operation_ended", `${key} has ended`));
    if ((operation.unheard?.length ?? 0) >= MAX_UNHEARD)
      return deny(reason("limit_exceeded", `${operation.to} has yet to read ${MAX_UNHEARD} messages`));
    const notice = { kind: "told" as const, by: caller.name, text };
    const entry = {
      kind: "message",
      decision: "told",
      actor: caller.name,
      details: { text_sha256: textSha256 },
    };
    return journal(draft, withMessage(operation, notice), { ...entry, notice });
  }),
);

/** Its agent is about to be given its notice, which then holds all that it has not heard. */
export const hear = rule((draft, { key }: { key: string }): Operation | undefined => {
  const operation = draft.get("operation", key);
  if (!operation?.unheard) return operation;
  const { notice, unheard, followed } = operation;
  const shown = notice ? [notice, ...(notice.earlier ?? [])] : [];
  const lost = unheard.filter(
    (message) => !shown.some(({ kind, text }) => kind === message.kind && text === message.text),
  );
  const last = notice ? undefined : lost.pop();
  const earlier = [...lost, ...(notice?.earlier ?? [])];
  const latest = notice ?? (last && { ...last, receipt: draft.nextSeq - 1 });
  const heard = {
    ...operation,
    unheard: undefined,
    notice: latest && { ...latest, earlier: earlier.length > 0 ? earlier : undefined },
    followed: followed && { ...followed, isHandedIn: undefined },
  };
  draft.put("operation", key, heard);
  return heard;
});
