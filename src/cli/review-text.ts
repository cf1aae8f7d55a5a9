import { describeLastWords } from "../api/account-text.ts";
import { describeTagPlace, NOT_ITS_COMMIT } from "../api/ref-text.ts";
import type { ChangedFileView, Description, LfsFile, Review } from "../api/review.ts";
import type { Pins } from "../api/views.ts";
import { describeReasons, isDeletion, quoted } from "../api/wording.ts";
import { printable, printableLines } from "../protocol/printable.ts";
import { describeBrief } from "./answers.ts";
import { describeCall } from "./call-review.ts";
import { paint } from "./output.ts";

const LINE_COLOURS = { "+": "green", "-": "red", "@": "cyan" } as const;

function describeLine(line: string): string {
  const colour = LINE_COLOURS[line[0] as keyof typeof LINE_COLOURS];
  return `    ${colour ? paint(colour, line) : line}`;
}

function describeFile({
  path,
  status,
  flags,
  oldMode,
  newMode,
  additions,
  deletions,
  patch,
}: ChangedFileView): string {
  const notes = flags.map((flag) =>
    flag === "mode_change" ? `mode ${oldMode} to ${newMode}` : flag.replaceAll("_", " "),
  );
  const flagged = notes.length > 0 ? ` ${paint(["bold", "yellow"], `[${printable(notes.join(", "))}]`)}` : "";
  const heading = `  ${paint("bold", printable(path))} ${status}, +${additions} -${deletions}${flagged}`;
  return [
    heading,
    ...(patch ? printableLines(patch.replace(/\n$/, "")).split("\n").map(describeLine) : []),
  ].join("\n");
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

function describePush({
  base,
  commits,
  overall,
  conflicts,
  lfs,
}: Description & { kind: "push" | "merge" }): string[] {
  const ofCommits = commits.flatMap(({ id, parents, author, message, files }) => [
    `\n${paint("yellow", `${parents.length > 1 ? "merge" : "commit"} ${printable(id)}`)} by ${printable(author)}`,
    quoted(message),
    ...files.map(describeFile),
  ]);
  const isSameAsCommit =
    commits.length === 1 && JSON.stringify(commits[0]?.files) === JSON.stringify(overall);
  const whole = base ? `merged into ${printable(base.branch)}` : "in all";
  return [
    ...(commits.length > 0 ? ofCommits : ["\nIt has no new commit."]),
    isSameAsCommit
      ? `\nThat is also the whole change, ${whole}.`
      : `\n${paint("yellow", `The whole change, ${whole}`)}`,
    ...(isSameAsCommit ? [] : overall.map(describeFile)),
    ...describeLfs(lfs),
    ...(conflicts.length > 0
      ? [paint("yellow", `It will conflict in: ${printable(conflicts.join(", "))}`)]
      : []),
  ];
}

function describeReplaced({ replaced }: Description & { kind: "push" }, heading: string): string[] {
  if (!replaced) return [];
  const { dropped, changes } = replaced;
  const lines = dropped.map(({ id, subject, author, by_others }) => {
    const line = printable(`  ${id.slice(0, 12)} ${subject} (by ${author})`);
    return by_others ? `${paint(["bold", "red"], `  Warning, ${NOT_ITS_COMMIT}:`)}\n  ${line}` : line;
  });
  return [
    `\n${paint("yellow", heading)}`,
    ...(changes.length > 0 ? changes.map(describeFile) : ["  Nothing: no file differs."]),
    `\n${paint("yellow", dropped.length > 0 ? "It drops these commits" : "It drops no commit that the base lacks.")}`,
    ...lines,
  ];
}

function describeEffect(description: Description, pins: Pins): string[] {
  const { remote, branch, tag, commit, expected_old } = pins;
  const headline = (text: string) => `\n${paint("bold", printable(text))}`;
  switch (description.kind) {
    case "push": {
      if (isDeletion(pins))
        return [
          ...describeReplaced(description, "What is lost with the branch"),
          headline(`Delete ${remote}:${branch}, which is at ${expected_old}`),
        ];
      if (description.replaced)
        return [
          ...describePush(description),
          ...describeReplaced(description, "What changed between the two versions, apart from the base"),
          headline(`Force ${commit} onto ${remote}:${branch}, in place of ${expected_old}`),
        ];
      const tip = expected_old === "new" ? "as a new branch" : `on top of ${expected_old}`;
      return [...describePush(description), headline(`Push ${commit} to ${remote}:${branch}, ${tip}`)];
    }
    case "tag":
      return [
        `\n${paint("yellow", `commit ${printable(commit ?? "")}`)}`,
        quoted(description.subject),
        printable(describeTagPlace(description)),
        description.text === null ? "The tag has no message." : `The tag says:\n${quoted(description.text)}`,
        headline(`Create the tag ${tag} on ${remote}, at ${commit}`),
      ];
    case "call":
      return [headline(`Call ${description.tool}`), ...describeCall(description)];
    case "request": {
      const { method, url, headers, body } = description;
      const lines = Object.entries(headers).map(([name, value]) => printable(`  ${name}: ${value}`));
      return [headline(`Send ${method} ${url}`), ...lines, ...(body ? [quoted(body)] : [])];
    }
    case "merge": {
      const { repository, number, url, method, title, body } = description;
      return [
        ...describePush(description),
        headline(
          `Merge pull request ${number} of ${repository} by ${method}: ${branch} at ${pins.head}, into ${pins.base} at ${pins.base_tip}`,
        ),
        printable(url),
        ...(title ? [quoted(`${title}\n\n${body}`)] : []),
      ];
    }
    case "pull_request": {
      const { repository, head, base, title, body } = description;
      return [
        headline(
          `Open a ${description.draft ? "draft " : ""}pull request in ${repository}, from ${head} into ${base}`,
        ),
        quoted(`${title}\n\n${body}`),
      ];
    }
    default:
      return [headline(description.title), quoted(description.body)];
  }
}

function describeProposal(
  { approval, description, lacks, flags, findings, quorum }: Review["proposals"][number],
  key: string,
): string {
  const dependencies = lacks.filter(({ code }) => code.startsWith("dependency_"));
  const names = [...(findings.length > 0 ? ["secret"] : []), ...flags.map(({ name }) => name)];
  const cause = lacks.find(
    ({ code, message }) =>
      code === "review_required" && !flags.some((flag) => message.includes(flag.message)),
  )?.message;
  const signed = quorum.approved_by.length > 0 ? `, and has that of ${quorum.approved_by.join(", ")}` : "";
  return [
    ...describeEffect(description, approval.params),
    // A long diff has pushed the opening off the screen by the time that the question is asked.
    ...(names.length > 0 ? [paint("yellow", printable(`Flagged above: ${names.join(", ")}`))] : []),
    ...(cause ? [printable(`Its grant does not let it land unreviewed: ${cause}.`)] : []),
    ...(quorum.needed > 1 ? [printable(`It needs the approval of ${quorum.needed} people${signed}.`)] : []),
    ...(dependencies.length > 0 ? [`It also waits for:\n${describeReasons(dependencies, key)}`] : []),
  ].join("\n");
}

/** What to look at first. */
function describeFlags({ flags, findings }: Review["proposals"][number]): string[] {
  return [
    ...findings.map(({ path, line, rule }) =>
      paint("red", printable(`! It seems to hold a secret: ${path} line ${line} (${rule})`)),
    ),
    ...flags.map(({ message, needs_person }) =>
      paint(needs_person ? "red" : "yellow", printable(`! It ${message}`)),
    ),
  ];
}

/** Everything that an approver is asked to stand behind. None of it can act on the terminal. */
export function describeReview({ key, from, to, brief, proposals, outcome, last_words }: Review): string {
  const parts = [`${paint("bold", printable(key))}, from ${printable(from)} to ${printable(to)}`];
  const flags = proposals.flatMap(describeFlags);
  parts.push(...flags);
  if (flags.length === 0 && proposals.some(({ description }) => description.kind === "push"))
    parts.push("It has no flags: the push is routine.");
  if (brief) parts.push(describeBrief(brief));
  if (last_words) parts.push(`\n${describeLastWords(to, last_words)}`);
  parts.push(...proposals.map((proposal) => describeProposal(proposal, key)));
  if (outcome) {
    parts.push(
      `\n${printable(to)} reports ${outcome.no_change ? "that nothing needed changing" : "the work complete"}.`,
    );
    parts.push(
      ...outcome.handed_in.map(
        ({ path, bytes }) =>
          `  handed in: ${printable(path)} (${bytes} bytes; fetch it with waybill show --save)`,
      ),
    );
  }
  return parts.join("\n");
}
