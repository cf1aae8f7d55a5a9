// An effect that does just what an earlier one did is allowed, and its reviewer is told.
import type { Flag } from "../../api/review.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { formatTime } from "../../protocol/time.ts";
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
