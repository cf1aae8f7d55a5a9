import type { Review } from "../api/review.ts";
import { isDeletion } from "../api/wording.ts";
import { builtinCrypto } from "../node/crypto.ts";
import { canonical } from "../protocol/canonical.ts";

export const PINS = ["commit", "completion", "digest"] as const;

/** A commit does not say what a tag is called, or whose work goes with a branch's old tip. */
const isNamedByCommit = ({ description, approval }: Review["proposals"][number]) =>
  description.kind === "push"
    ? !isDeletion(approval.params) && !description.replaced?.dropped.some(({ by_others }) => by_others)
    : description.kind !== "tag";

/** The option that says, with no terminal, exactly what is approved. A commit covers what follows its push. */
export function pinOf({ proposals, outcome }: Review): {
  option: (typeof PINS)[number];
  value: string | undefined;
} {
  if (outcome) return { option: "completion", value: outcome.approval.params.completion };
  const [first, ...others] = proposals
    .filter(({ automatic }) => !automatic)
    .map((proposal) => (isNamedByCommit(proposal) ? proposal.approval.params.commit : undefined));
  if (first !== undefined && others.length === 0) return { option: "commit", value: first };
  return {
    option: "digest",
    value: builtinCrypto.sha256(canonical(proposals.map(({ approval }) => approval))),
  };
}
