import type { Refused } from "../../../src/api/agents.ts";
import { GIT_PUSH, GIT_TAG } from "../../../src/api/effect-types.ts";
import { explain } from "../../../src/protocol/reasons.ts";
import { distinct, own } from "../../../src/protocol/values.ts";

/** What an agent had asked for, by the kind of the receipt that refused it. */
const REQUESTS = {
  effect: "A push or a call",
  fetch: "A fetch",
  claim: "A claim",
  send: "New work",
  amend: "A change to the terms of some work",
  event: "A report",
  complete: "A report that the work is complete",
  question: "A question or an answer",
  cancel: "A cancellation",
  approval: "An approval",
  review: "A review",
};

export function requestOf({ kind, effect = {} }: Refused): string {
  const { type, action, remote, branch, tag } = effect;
  if (type === GIT_PUSH && branch) return `A push to ${remote}:${branch}`;
  if (type === GIT_TAG && tag) return `The tag ${tag} on ${remote}`;
  if (action) return `The action “${action}”`;
  return own(REQUESTS, kind) ?? "A request";
}

/** A receipt holds only codes, so this gives what each code means. */
export const causesOf = ({ codes }: Refused) =>
  distinct(codes.map((code) => explain(code)?.meaning ?? `Its reason code was ${code}.`)).join(" ");
