import { describeLastWords } from "../api/account-text.ts";
import { describeTagPlace } from "../api/ref-text.ts";
import type { Review } from "../api/review.ts";
import type { ProposalView } from "../api/review-views.ts";
import { requestIn } from "../api/ticketless-text.ts";
import { describeReasons, isDeletion, quoted } from "../api/wording.ts";
import { printable } from "../protocol/printable.ts";
import { describeBrief } from "./answers.ts";
import { describeCall } from "./call-review.ts";
import { describePush, type Showing } from "./diff-text.ts";
import { paint } from "./output.ts";

export function describeEffect(
  proposal: Pick<ProposalView, "description" | "approval">,
  showing: Showing,
): string[] {
  const { description } = proposal;
  const pins = proposal.approval.params;
  const { remote, branch, tag, commit, expected_old } = pins;
  const headline = (text: string) => `\n${paint("bold", printable(text))}`;
  switch (description.kind) {
    case "push": {
      const tip = expected_old === "new" ? "as a new branch" : `on top of ${expected_old}`;
      const act = isDeletion(pins)
        ? `Delete ${remote}:${branch}, which is at ${expected_old}`
        : description.replaced
          ? `Force ${commit} onto ${remote}:${branch}, in place of ${expected_old}`
          : `Push ${commit} to ${remote}:${branch}, ${tip}`;
      return [...describePush(proposal, description, showing), headline(act)];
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
        ...describePush(proposal, description, showing),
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

function describeProposal(proposal: ProposalView, key: string, showing: Showing): string {
  const { lacks, flags, findings, quorum } = proposal;
  const dependencies = lacks.filter(({ code }) => code.startsWith("dependency_"));
  const names = [...(findings.length > 0 ? ["secret"] : []), ...flags.map(({ name }) => name)];
  const cause = lacks.find(
    ({ code, message }) =>
      code === "review_required" && !flags.some((flag) => message.includes(flag.message)),
  )?.message;
  const signed = quorum.approved_by.length > 0 ? `, and has that of ${quorum.approved_by.join(", ")}` : "";
  return [
    ...describeEffect(proposal, { ...showing, key }),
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
export function describeReview(review: Review, showing: Showing): string {
  const { key, from, to, brief, proposals, outcome, last_words, sent_back = [] } = review;
  const request = requestIn(review);
  const parts = [
    request
      ? `${paint("bold", printable(request.clause))} (${printable(key)})`
      : `${paint("bold", printable(key))}, from ${printable(from)} to ${printable(to)}`,
  ];
  const flags = proposals.flatMap(describeFlags);
  parts.push(...flags);
  if (flags.length === 0 && proposals.some(({ description }) => description.kind === "push"))
    parts.push("It has no flags: the push is routine.");
  if (brief) parts.push(describeBrief(brief));
  if (last_words) parts.push(`\n${describeLastWords(to, last_words)}`);
  parts.push(...sent_back.map(({ by, text }) => `\n${printable(by)} sent it back:\n${quoted(text)}`));
  parts.push(...proposals.map((proposal) => describeProposal(proposal, key, showing)));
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
