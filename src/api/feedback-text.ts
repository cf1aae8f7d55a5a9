import { printable } from "../protocol/printable.ts";
import type { Feedback } from "./forge.ts";
import { quoted } from "./wording.ts";

/** Logs and comments are other people's words, so they are set off as such. */
export function describeFeedback({
  pull_request: pull,
  checks,
  comments,
  strangers,
  unread,
}: Feedback): string {
  const ofChecks = checks.flatMap(({ name, result, summary, log }) => [
    printable(`Check ${name}: ${result}`),
    summary && quoted(summary),
    log && quoted(log),
  ]);
  const ofComments = comments.flatMap(({ author, text, verdict, path, line }) => [
    printable(
      [
        author,
        verdict?.toLowerCase().replaceAll("_", " "),
        path && `on ${path}${line ? ` line ${line}` : ""}`,
      ]
        .filter(Boolean)
        .join(", "),
    ),
    text && quoted(text),
  ]);
  return [
    printable(`Pull request ${pull.number} is ${pull.state}, at ${pull.commit.slice(0, 12)}: ${pull.url}`),
    ...(checks.length > 0 || unread.length > 0 ? ofChecks : ["It has no checks yet."]),
    ...ofComments,
    strangers > 0 && `Comments by people who cannot write to the repository are left out: ${strangers}.`,
    ...unread.map(printable),
  ]
    .filter(Boolean)
    .join("\n");
}
