// Words that the terminal and the console share for a rewrite, a deletion and a tag.
import type { Description } from "./review.ts";

export const NOT_ITS_COMMIT = "this agent did not push it";

/** Where the commit that a tag names is. */
export function describeTagPlace({ place, branches }: Description & { kind: "tag" }): string {
  if (place === "staged") return "It is in a staged push, which lands first.";
  if (place === "default_branch") return `It is on the default branch, ${branches.join(", ")}.`;
  return `It is not on the default branch, but ${branches.length > 0 ? `on ${branches.join(", ")}` : "under another tag"}.`;
}
