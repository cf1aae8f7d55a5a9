// The ways to read a push, for the console and the terminal alike.
import { distinct } from "../protocol/values.ts";
import type { ChangedFileView, Comparison, Description, Review } from "./review.ts";
import type { Pins } from "./views.ts";

export type ProposalView = Review["proposals"][number];
/** Which version of a push is shown, and which one its reader saw before. */
export type PushVersion = Pick<ProposalView, "approval" | "last_look">;
export type PushDescription = Extract<Description, { kind: "push" | "merge" }>;

const LOCK_FILE =
  /(?:^|\/)(?:package-lock\.json|npm-shrinkwrap\.json|packages\.lock\.json|pnpm-lock\.yaml|go\.sum|Package\.resolved|\.terraform\.lock\.hcl|[^/]+\.lock(?:file)?)$/;

/** A lock file is long, and written by a program. One with a flag is never folded. */
export const isFolded = ({ path, flags }: ChangedFileView) => flags.length === 0 && LOCK_FILE.test(path);

/** What a push does to its branch, or a merge to its base. */
export const landingOf = ({ replaced, landing, overall }: PushDescription): Comparison =>
  replaced ?? landing ?? { changes: overall };

const VERDICTS = { sent_back: "sent it back", approved: "approved it" };

export const sinceWhen = ({ verdict }: NonNullable<ProposalView["last_look"]>) =>
  `you ${verdict ? VERDICTS[verdict] : "last opened it"}`;

/** What the branch held then was not shown. If it has lost some of that, both versions hold lines that nobody has read. */
export const hasTipMoved = ({ last_look, approval }: PushVersion) =>
  last_look?.pins.expected_old !== approval.params.expected_old;

/** Only somebody who read a version to the point of deciding is spared the rest of it. */
export const hasReadEarlier = (proposal: PushVersion) =>
  proposal.last_look?.was_opened === true &&
  proposal.last_look.verdict !== undefined &&
  !hasTipMoved(proposal);

export const NOT_COMPARED =
  "The broker no longer has that version, so it cannot show what has changed since.";

const FIRST_PATHS = 10;

function some(paths: readonly string[]): string {
  const more = paths.length - FIRST_PATHS;
  return `${paths.slice(0, FIRST_PATHS).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}

/** What one commit does and another undoes is in no comparison, though it lands in the history. */
function passingPaths(push: PushDescription): string[] {
  const pathsOf = (files: ChangedFileView[]) => files.flatMap(({ path, oldPath }) => [path, oldPath ?? path]);
  const shown = new Set(pathsOf([...landingOf(push).changes, ...(push.replaced ? push.overall : [])]));
  return distinct(push.commits.flatMap(({ files }) => pathsOf(files))).filter((path) => !shown.has(path));
}

/** What a comparison does not show, a sentence each. */
export function omissionsOf(push: PushDescription, { resolved }: Comparison): string[] {
  const passing = passingPaths(push);
  return [
    ...(resolved ? [`What it takes in from ${push.base?.branch} is left out here.`] : []),
    ...(resolved?.length
      ? [`That conflicted in ${some(resolved)}, so check what the agent chose there.`]
      : []),
    ...(passing.length > 0 ? [`Its commits also touch files that end up unchanged: ${some(passing)}.`] : []),
  ];
}

/** For a denial that must hold only for what was read. */
export const termsRead = ({ proposals, outcome }: Review): { action: string; params: Pins }[] =>
  [...proposals, ...(outcome ? [outcome] : [])].map(({ approval }) => approval);

/** Why this person's approval would be refused, and who can give one. */
export function whyNotApprover({ proposals, outcome }: Review, name: string): string | undefined {
  const part = [...proposals, ...(outcome ? [outcome] : [])].find(
    ({ approvers }) => !approvers.includes(name),
  );
  if (!part) return undefined;
  const wayOn =
    part.approvers.length > 0
      ? `Ask ${part.approvers.join(" or ")}`
      : "Nobody can approve it until an operator names an approver";
  return `Your approval does not count for this. ${wayOn}. You can still send it back.`;
}
