import { foldedEffects, type PlannedEffect, pushOf } from "../api/brief.ts";
import { GIT_PUSH } from "../api/effect-types.ts";
import type { Brief, OperationDetail, OperationView } from "../api/views.ts";
import { describeWait, quoted, shortCommit } from "../api/wording.ts";
import { parseExpectation } from "../lifecycle/expectation.ts";
import { canonical } from "../protocol/canonical.ts";
import { printable } from "../protocol/printable.ts";

export const owedEffects = ({ effects }: Brief) =>
  effects.filter(({ state, optional }) => state === "open" && !optional);

function describeStep({ action, type, params, state, optional, pins }: PlannedEffect): string {
  const what =
    type === GIT_PUSH
      ? `push to ${params.remote}:${params.branch}${params.base ? `, based on ${params.base}` : ""}`
      : `${type} ${canonical(params)}`;
  const progress = [state, shortCommit(pins), optional && state === "open" && "optional"];
  return `${action}: ${what} (${progress.filter(Boolean).join(", ")})`;
}

/** What the receiver may and must do. */
export function describeTerms(brief: Brief): string {
  const pushes = pushOf(brief) !== undefined;
  const listed = (label: string, items: string[]) => items.length > 0 && `${label}: ${items.join(" ")}`;
  const lines = [
    ...foldedEffects(brief.effects).map(describeStep),
    pushes && listed("May change only", brief.owned_paths),
    pushes && listed("Never change", brief.forbidden_paths),
    listed("Comes after", brief.depends_on),
    brief.expected_artifact !== "effects" && `Outcome that is checked: ${brief.expected_artifact}`,
    `Expires: ${brief.expires_at}`,
  ];
  const terms = lines.flatMap((line) => (line ? [`- ${printable(line)}`] : []));
  return [`Purpose, from ${printable(brief.from)}:`, quoted(brief.purpose), "Plan:", ...terms].join("\n");
}

/** What remains for the holder of the claim. */
export function remainingWork(brief: Brief): string {
  const owed = owedEffects(brief);
  const outcome = parseExpectation(brief.expected_artifact);
  if (owed.length > 0)
    return `Do the work, then call propose for: ${printable(owed.map(({ action }) => action).join(", "))}.`;
  return outcome.kind === "file"
    ? `Call complete, with ${printable(outcome.path)} among its files.`
    : "When the work is done, call complete.";
}

export function nextStep(operation: OperationDetail): string {
  const { state, waiting_for = "", staged, question, evidence, notice, brief } = operation;
  if (state === "verified") return "Nothing remains.";
  if (state === "closed") return "Stop: this work has ended.";
  if (state === "uncertain") return "Stop, and do not retry: a person must settle this.";
  if (state === "queued" || state === "orphaned")
    return brief ? "Its receiver calls claim." : "Its receiver calls report, with the event accepted.";
  if (staged?.length || question || waiting_for.startsWith("review:"))
    return `Call wait, and do not send it again. It needs ${describeWait(waiting_for)}.`;
  if (waiting_for.startsWith("merge:"))
    return `It waits for ${describeWait(waiting_for)}. Push any fix that is asked for. With nothing left to do, call complete, and then wait.`;
  if (operation.ticketless && brief && !pushOf(brief))
    return "Nothing of it waits, and it needs no completion.";
  if (operation.ticketless) return "To add to it, commit and run git push. It needs no completion.";
  if (evidence.at(-1)?.event === "completed" && !notice) return "Call wait for the verdict.";
  return brief ? remainingWork(brief) : "When the work is done, call complete.";
}

export const describeState = ({ operation_id, state, summary }: OperationView) =>
  printable(`${operation_id} is ${state}: ${summary}.`);

export const linesOf = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join("\n");
