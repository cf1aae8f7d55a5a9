import { GIT_PUSH } from "../../../src/api/effect-types.ts";
import { type GrantView, typeGranted } from "../../../src/api/effects.ts";
import { describeLimits } from "../../../src/api/grant-limits.ts";

/** What a grant is for. */
export function coverOf(grant: GrantView): string {
  const { remote, branches, paths, limits } = grant;
  if (typeGranted(grant) === GIT_PUSH) {
    const within = paths.includes("**") ? "" : `, within ${paths.join(", ")}`;
    return `Pushes to ${remote}:${branches}${within}`;
  }
  const bounds = describeLimits(limits);
  return `Calls of ${branches === "**" ? remote : branches}${bounds ? `, where ${bounds}` : ""}`;
}

/** What it spares its agent, as things stand. */
export function leewayOf({ state, review, routine, routine_ended }: GrantView): string {
  if (state === "unsound")
    return "It does not count now, because its signer, their key or its target has changed.";
  if (state === "used_up") return "It is used up, and lets its agent only read.";
  if (review) return "A person reviews each one.";
  if (routine_ended) return "Its routine pushes have been ended, so a person reviews each one.";
  return routine ? "Routine ones can land with no review." : "They can go ahead with no review.";
}
