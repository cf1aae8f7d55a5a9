// A push's diffs, for a terminal.
import { fillCommand } from "../api/commands.ts";
import { NOT_ITS_COMMIT } from "../api/ref-text.ts";
import type { ChangedFileView, Comparison, LfsFile } from "../api/review.ts";
import {
  hasReadEarlier,
  isFolded,
  landingOf,
  NOT_COMPARED,
  omissionsOf,
  type PushDescription,
  type PushVersion,
  sinceWhen,
} from "../api/review-views.ts";
import { isDeletion, quoted } from "../api/wording.ts";
import { printable } from "../protocol/printable.ts";
import { paint } from "./output.ts";
import { describePatch, type Screen } from "./patch-text.ts";

export interface Showing extends Screen {
  /** Lock files too, and the lines that this person has read before. */
  showsAll?: boolean | undefined;
  /** The work's key, for the command that shows the rest. */
  key?: string | undefined;
}

const showingAll = ({ key }: Showing) => fillCommand("waybill review KEY --all", { KEY: key });

function headingOf(file: ChangedFileView): string {
  const { path, oldPath, status, flags, oldMode, newMode, additions, deletions } = file;
  const notes = flags.map((flag) =>
    flag === "mode_change" ? `mode ${oldMode} to ${newMode}` : flag.replaceAll("_", " "),
  );
  const flagged = notes.length > 0 ? ` ${paint(["bold", "yellow"], `[${printable(notes.join(", "))}]`)}` : "";
  const from = oldPath === undefined ? "" : ` from ${printable(oldPath)}`;
  return `  ${paint("bold", printable(path))} ${status}${from}, +${additions} -${deletions}${flagged}`;
}

function describeFile(file: ChangedFileView, showing: Showing): string {
  if (file.patch === "") return headingOf(file);
  if (isFolded(file) && !showing.showsAll)
    return `${headingOf(file)}\n    This is a lock file. To read it, run: ${printable(showingAll(showing))}`;
  return `${headingOf(file)}\n${describePatch(file, showing)}`;
}

function describeLfs(files: readonly LfsFile[] = []): string[] {
  const lines = files.map(
    ({ path, bytes, sha256, uploaded }) =>
      `  ${paint("bold", printable(path))} ${bytes.toLocaleString("en")} bytes, sha256:${printable(sha256)}${uploaded ? "" : " (at the upstream already)"}`,
  );
  return lines.length > 0
    ? [`\n${paint("yellow", "Files in Git LFS, whose content is not shown")}`, ...lines]
    : [];
}

function describeDropped({ replaced }: PushDescription): string[] {
  if (!replaced) return [];
  const lines = replaced.dropped.map(({ id, subject, author, by_others }) => {
    const line = printable(`  ${id.slice(0, 12)} ${subject} (by ${author})`);
    return by_others ? `${paint(["bold", "red"], `  Warning, ${NOT_ITS_COMMIT}:`)}\n  ${line}` : line;
  });
  return [
    title(lines.length > 0 ? "It drops these commits" : "It drops no commit that the base lacks."),
    ...lines,
  ];
}

const title = (text: string) => `\n${paint("yellow", printable(text))}`;

const isSame = (a: ChangedFileView[] | undefined, b: ChangedFileView[]) =>
  JSON.stringify(a) === JSON.stringify(b);

/** Somebody who has decided on an earlier version gets what is new, and only the names of the rest, unless `showsAll`. */
export function describePush(proposal: PushVersion, push: PushDescription, showing: Showing): string[] {
  const { base, commits, overall, conflicts, landing, replaced, since, lfs } = push;
  const { last_look, approval } = proposal;
  const lands = landingOf(push);
  const isBrief = since !== undefined && hasReadEarlier(proposal) && !showing.showsAll;
  const whole = (file: ChangedFileView) => describeFile(file, showing);
  const draw = isBrief ? headingOf : whole;
  const section = (heading: string, comparison: Comparison, each = draw) => [
    title(heading),
    ...(comparison.changes.length > 0 ? comparison.changes.map(each) : ["  Nothing: no file differs."]),
    ...omissionsOf(push, comparison).map((sentence) => `  ${printable(sentence)}`),
  ];
  if (isDeletion(approval.params))
    return [
      ...section("What is lost with the branch", { changes: lands.changes }, whole),
      ...describeDropped(push),
    ];

  const merged = `The whole change, ${base ? `merged into ${base.branch}` : "in all"}`;
  const first =
    push.kind === "merge"
      ? merged
      : replaced
        ? "What changed between the two versions, apart from the base"
        : "What lands on the branch";
  const ofCommits = commits.flatMap(({ id, parents, author, message, files }) => [
    `\n${paint("yellow", `${parents.length > 1 ? "merge" : "commit"} ${printable(id)}`)} by ${printable(author)}`,
    quoted(message),
    ...(commits.length === 1 && isSame(files, lands.changes) ? [] : files.map(draw)),
  ]);
  const isMergeShown =
    !(landing || replaced) ||
    isSame(overall, lands.changes) ||
    (commits.length === 1 && isSame(commits[0]?.files, overall));
  return [
    ...(last_look && since ? section(`What changed since ${sinceWhen(last_look)}`, since, whole) : []),
    ...(last_look?.verdict && !since && push.kind === "push"
      ? [`\nIt has been pushed again since ${sinceWhen(last_look)}. ${NOT_COMPARED}`]
      : []),
    ...section(isBrief ? `${first} (to read the lines, run: ${showingAll(showing)})` : first, lands),
    ...(commits.length > 0 ? ofCommits : ["\nIt has no new commit."]),
    ...(isMergeShown
      ? []
      : [title(merged), ...(overall.length > 0 ? overall.map(draw) : ["  Nothing: no file differs."])]),
    ...describeLfs(lfs),
    ...(conflicts.length > 0
      ? [paint("yellow", `It will conflict in: ${printable(conflicts.join(", "))}`)]
      : []),
    ...describeDropped(push),
  ];
}
