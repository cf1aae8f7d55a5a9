// What becomes of work when the broker has looked at what it follows.
import type { Link } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { reason } from "../../protocol/reasons.ts";
import { withApprovalsVoided } from "../commit/approvals.ts";
import { fencedOut, tellDependants } from "../core/attempts.ts";
import { type Draft, rule } from "../core/draft.ts";
import { unsettledOf } from "../core/effect.ts";
import { awaitsEnd } from "../core/followed.ts";
import { journal, wordsIn } from "../core/journal.ts";
import { type Followed, isFollowing, type Operation } from "../core/operation.ts";
import { isSeeking, SOUGHT } from "../core/sought.ts";
import { unstaged } from "../core/stages.ts";
import { completion } from "./complete.ts";
import { withMessage } from "./messages.ts";

/** Once this many notices lie before an agent that does nothing, further news waits at its source. */
const MAX_UNANSWERED = 10;
const LONGEST_NOTICE = 24_000;
/** More than a look ever reads, so nothing that is forgotten comes again. */
const MAX_HEARD = 2000;

/** What a connector saw. */
export interface Look {
  link?: Link | undefined;
  end?: "merged" | "closed" | undefined;
  /** A code for what stands in the way, such as `checks`. */
  obstacle?: string | undefined;
  /** Other people's text. Each `id` reaches the agent once. */
  news?: { id: string; text: string }[] | undefined;
  /** Kept for the next look, once all the news has been passed on. */
  stamp?: string | undefined;
}

type Subject = Pick<Followed, "type" | "pins" | "since">;

/** The work, if it follows what was looked at, or begins to now. What its own send may have opened is left to that. */
function withSubject(
  draft: Draft,
  operation: Operation | undefined,
  of: Subject,
  { link }: Look,
): Operation | undefined {
  if (of.since !== SOUGHT) return operation?.followed?.since === of.since ? operation : undefined;
  if (!operation || !link || !isSeeking(operation) || unsettledOf(operation).length > 0) return undefined;
  return { ...operation, followed: { ...of, since: draft.nextSeq, heard: [] } };
}

export const recordLook = rule((draft, { key, of, look }: { key: string; of: Subject; look: Look }): void => {
  const operation = withSubject(draft, draft.get("operation", key), of, look);
  if (!operation || !isFollowing(operation)) return;
  const before = operation.followed;
  const link = look.link ?? before.link;
  if (look.end) {
    // An effect that is under way is settled first. A later look ends the work.
    if (unsettledOf(operation).length === 0) end(draft, operation, { ...before, link, end: look.end });
    return;
  }

  const unheard = look.news?.filter(({ id }) => !before.heard.includes(id)) ?? [];
  let room = (wordsIn(operation.notice)?.length ?? 0) < MAX_UNANSWERED ? LONGEST_NOTICE : 0;
  const news = unheard.filter(({ text }) => {
    room -= text.length;
    return room >= 0;
  });
  const isHeld = draft.claim(key)?.state === "RESERVED";
  const followed: Followed = {
    ...before,
    link,
    awaits: isHeld ? awaitsEnd(link, look.obstacle) : undefined,
    heard: [...before.heard, ...news.map(({ id }) => id)].slice(-MAX_HEARD),
    stamp: news.length === unheard.length ? (look.stamp ?? before.stamp) : before.stamp,
  };
  const next = { ...operation, followed };
  const entry = { kind: "follow", actor: BARRIER, details: { link, obstacle: look.obstacle } };
  if (news.length > 0) {
    const notice = { kind: "feedback" as const, text: news.map(({ text }) => text).join("\n\n") };
    const details = { ...entry.details, items: news.length };
    journal(draft, withMessage(next, notice), { ...entry, decision: "feedback", notice, details });
  } else if (followed.awaits !== before.awaits || link?.number !== before.link?.number)
    journal(draft, next, { ...entry, decision: "seen" });
  else if (followed.stamp !== before.stamp) draft.put("operation", key, next);
});

function end(draft: Draft, operation: Operation, followed: Followed): void {
  const { link } = followed;
  const cause = `pull request ${link?.number} was ${followed.end}`;
  const dropped = operation.stages && [reason("operation_ended", `${cause}, so what was staged is dropped`)];
  const heading = { kind: "follow", decision: String(followed.end), actor: BARRIER, details: { link } };
  if (followed.end === "merged") {
    const ended = { ...withApprovalsVoided(unstaged(draft, operation)), followed };
    const { operation: next, entry } = completion(draft, ended, {
      noChange: false,
      report: { reason: cause },
    });
    const notice = entry.notice && { ...entry.notice, text: cause, reasons: dropped };
    journal(draft, next, { ...entry, ...heading, notice, conditions: { evidence_unreachable: false } });
    return;
  }
  journal(draft, fencedOut(draft, { ...operation, followed }), {
    ...heading,
    events: [{ event: "cancelled", reason: cause }],
    notice: { kind: "cancelled", by: BARRIER, text: cause, reasons: dropped },
  });
  tellDependants(draft, operation.key);
}
