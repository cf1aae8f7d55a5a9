import { own } from "../protocol/values.ts";
import type { Authority, Landing } from "./away.ts";
import { EFFECT_NOUNS, GIT_PUSH, GITHUB_PULL_REQUEST } from "./effect-types.ts";
import type { GrantView } from "./effects.ts";
import { describeEffect } from "./wording.ts";

/** Why it needed no review, as a sentence. */
export function describeAuthority(authority: Authority): string {
  switch (authority.by) {
    case "grant":
      return `It landed under ${authority.signer}'s ${authority.grant?.routine ? "routine " : ""}grant ${authority.id}.`;
    case "advance_approval":
      return `${authority.approvers.join(" and ")} approved it in advance, and did not review this very change.`;
    case "agent_approval":
      return `No person approved it, only ${authority.approvers.join(" and ")}.`;
    case "policy":
      return "The agent's policy asks for no approval of it.";
    case "unknown":
      return "The ledger was restored from a backup, and no longer says who allowed it.";
  }
}

const GRANT_ENDS: Record<string, string> = {
  revoked: "That grant has been revoked.",
  expired: "That grant has expired.",
  used_up: "That grant has been used up.",
};

/** Undefined for a grant that may still be used. */
export const describeGrantEnd = (grant: GrantView | undefined) => GRANT_ENDS[grant?.state ?? "revoked"];

export function describeLanding({ agent, effect, link }: Landing): string {
  const { action, type, pins } = effect;
  if (type === GIT_PUSH) return `${agent} pushed ${describeEffect(effect)}`;
  if (type === GITHUB_PULL_REQUEST)
    return `${agent} opened a pull request${link ? ` (#${link.number})` : ""} from ${pins.branch}`;
  const called = pins.tool ?? pins.endpoint;
  return called
    ? `${agent} called ${called}`
    : `${agent}'s ${own(EFFECT_NOUNS, type) ?? "effect"} landed: ${describeEffect({ action, pins })}`;
}

export function describeSize({ size }: Landing): string | undefined {
  if (!size) return undefined;
  const lines = size.added === undefined ? "" : `, +${size.added} −${size.deleted} lines`;
  return `${size.commits} ${size.commits === 1 ? "commit" : "commits"}${lines}`;
}
