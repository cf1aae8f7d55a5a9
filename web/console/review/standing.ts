// What has become of a review since it was fetched.
import type { Review } from "../../../src/api/review.ts";
import type { ProposalView } from "../../../src/api/review-views.ts";
import type { EffectProgress, OperationDetail } from "../../../src/api/views.ts";
import { distinct } from "../../../src/protocol/values.ts";
import { awaitsReview } from "../parts/facts.tsx";

/** Undefined if exactly this neither waits, nor is on its way, nor has landed. */
export function progressOf({ approval }: ProposalView, now: OperationDetail): EffectProgress | undefined {
  return now.progress?.find(
    ({ action, pins }) =>
      action === approval.action &&
      Object.entries(pins).every(([name, pin]) => approval.params[name] === pin),
  );
}

export function signersOf(proposal: ProposalView, now: OperationDetail): string[] {
  const progress = progressOf(proposal, now);
  return progress ? distinct([...proposal.quorum.approved_by, ...progress.approved_by]) : [];
}

export type Standing =
  | "open"
  | "sending"
  | "unknown"
  | "landed"
  | "verified"
  | "cancelled"
  | "denied"
  | "refused"
  | "ended"
  | "changed";

export function standingOf({ brief, proposals, outcome }: Review, now: OperationDetail): Standing {
  const states = proposals.map((proposal) => progressOf(proposal, now)?.state);
  if (states.includes("unknown")) return "unknown";
  if (states.includes("sending")) return "sending";
  if (outcome ? now.state === "verified" : states.every((state) => state === "executed"))
    return outcome ? "verified" : "landed";
  const isAmended = brief?.packet_sha256 !== now.brief?.packet_sha256;
  if (!isAmended && !states.includes(undefined) && (!outcome || awaitsReview(now))) return "open";
  const news = now.notice?.kind;
  if (news === "cancelled") return news;
  if (awaitsReview(now)) return "changed";
  if (news === "denied" || news === "refused") return news;
  return now.state === "closed" ? "ended" : "changed";
}

/** The review without those of its parts that have landed. */
export const whatIsLeft = (review: Review, now: OperationDetail): Review => ({
  ...review,
  proposals: review.proposals.filter((proposal) => progressOf(proposal, now)?.state !== "executed"),
});
