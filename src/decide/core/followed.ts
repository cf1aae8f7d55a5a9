// Some effects open something that others then accept or drop, such as a pull request. The work follows it to that end.
import type { Link } from "../../api/views.ts";
import { isText } from "../../protocol/values.ts";
import type { Draft } from "./draft.ts";
import type { Effect, Followed, Operation } from "./operation.ts";
import { unstaged } from "./stages.ts";

export function linkOf({ action, output }: Effect, { terms }: Operation): Link | undefined {
  const { number, url } = output?.value ?? {};
  const isLinked = terms?.effects.some((effect) => effect.action === action && effect.bearing);
  return isLinked && typeof number === "number" && isText(url) ? { number, url } : undefined;
}

/** What the work waits for while nothing more is known. */
export const awaitsEnd = (link: Link | undefined, cause?: string) =>
  ["merge", link?.number ?? "", ...(cause ? [cause] : [])].join(":");

/** Once an effect has landed. What is staged behind an ending has nothing left to land on. */
export function withFollowed(draft: Draft, operation: Operation, effect: Effect): Operation {
  const { action, type, pins, memo } = effect;
  const bearing = operation.terms?.effects.find((each) => each.action === action)?.bearing;
  const before = operation.followed;
  if (!bearing || (bearing === "opens" && before && !before.end)) return operation;
  const link = linkOf(effect, operation) ?? (bearing === "ends" ? before?.link : undefined);
  const followed: Followed = { type, pins, memo, link, since: draft.nextSeq, heard: [] };
  if (bearing === "ends") return { ...unstaged(draft, operation), followed: { ...followed, end: "merged" } };
  const isHeld = draft.claim(operation.key)?.state === "RESERVED";
  return { ...operation, followed: { ...followed, awaits: isHeld ? awaitsEnd(link) : undefined } };
}

/** With nobody holding the work, or nothing more to do, it waits for nothing. */
export function unawaited(operation: Operation, end?: Followed["end"]): Operation {
  const { followed } = operation;
  return {
    ...operation,
    startsAfter: undefined,
    followed: followed && { ...followed, awaits: undefined, isHandedIn: undefined, end: followed.end ?? end },
  };
}
