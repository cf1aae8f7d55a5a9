// An effect that does just what an earlier one did is allowed, and its reviewer is told.
import type { GrantLimits } from "../../api/grant-limits.ts";
import type { Flag } from "../../api/review.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import type { Params } from "../../protocol/packet.ts";
import { formatTime, HOUR } from "../../protocol/time.ts";
import type { Draft } from "./draft.ts";
import type { Effect } from "./operation.ts";
import { type Line, ofAgent } from "./records.ts";

/** The id of the line on which landings of this content are noted, whichever agent asked for them. */
export const landingsOf = (contentSha256: string) => ofAgent(BARRIER, contentSha256);

/** Just before the landing's receipt is written. */
export function noteLanding(draft: Draft, { contentSha256 }: Effect): void {
  if (contentSha256 !== undefined)
    draft.put("line", landingsOf(contentSha256), { landed: { at: draft.now, receipt: draft.nextSeq } });
}

export const repeatFlag = ({ at, receipt }: NonNullable<Line["landed"]>): Flag => ({
  name: "repeat",
  message: `repeats exactly what was done at ${formatTime(at)} (receipt ${receipt})`,
});

export type OneOffContent = { contentSha256?: string | undefined; values?: Params | undefined };

/**
 * An agent that missed an answer asks again, so a grant does not cover a repeat within the hour.
 * A grant that leaves no value open is the exception, since each of its uses is the same.
 */
export function repeatCause(
  draft: Draft,
  { equal = {} }: GrantLimits = {},
  { contentSha256, values = {} }: OneOffContent,
) {
  const landed =
    contentSha256 === undefined ? undefined : draft.get("line", landingsOf(contentSha256))?.landed;
  const isForeseen = Object.keys(values).every((name) => Object.hasOwn(equal, name));
  return landed && !isForeseen && draft.now - landed.at < HOUR
    ? `it ${repeatFlag(landed).message}`
    : undefined;
}
