// What a worker makes of the broker's notices.
import { describeNotice } from "../../api/notices.ts";
import type { Brief, Notice, OperationView } from "../../api/views.ts";
import { linesOf, owedEffects } from "../../mcp/plan.ts";
import { explain } from "../../protocol/reasons.ts";
import type { RunNotes } from "./notes.ts";

const MOST_REMEMBERED = 10;
/** A person has acted, so the runs are counted afresh. */
const FROM_A_PERSON: Notice["kind"][] = ["answered", "denied", "told"];
/** These come unasked, and so while something else may be pending. */
const UNASKED: Notice["kind"][] = ["feedback", "told"];

const carries = (notice: Notice, kinds: readonly Notice["kind"][]) =>
  [notice, ...(notice.earlier ?? [])].some(({ kind }) => kinds.includes(kind));

export const newsIn = ({ notice }: OperationView, { heard }: RunNotes) =>
  notice && notice.receipt > heard ? notice : undefined;

export const callsForRun = (news: Notice | undefined) => news !== undefined && carries(news, UNASKED);

/** Names what the work waits for, so that a change can be told. A wait for a merge holds nothing up, and has no name. */
export function whatIsPending({ staged, question, waiting_for = "" }: OperationView): string | undefined {
  if (!staged && !question && waiting_for.startsWith("merge:")) return undefined;
  return JSON.stringify([staged?.map(({ pins }) => pins), question?.id, waiting_for.startsWith("review:")]);
}

/** Another run cannot mend what an operator or the sender must. */
export const isReceivers = (code = "") => ["receiver", "nobody", undefined].includes(explain(code)?.actor);

/** A landing is followed by the report of completion, and other news by another run. */
export function afterNews(notes: RunNotes, brief: Brief, notice: Notice): RunNotes {
  const feedback = describeNotice(notice, brief.key);
  const heard = { ...notes, heard: notice.receipt, feedback, hasGivenUp: false, failing: undefined };
  const isUnasked = carries(notice, UNASKED);
  if (notice.kind === "executed" && owedEffects(brief).length === 0 && !isUnasked)
    return { ...heard, step: "hand in" };
  const isPersons = carries(notice, FROM_A_PERSON);
  const said = isPersons ? [...(notes.said ?? []), feedback].slice(-MOST_REMEMBERED) : notes.said;
  if (notes.hasGivenUp || notes.failing)
    return { ...heard, said, step: "run", runs: 0, feedback: linesOf(notes.feedback, feedback) };
  // No run has seen the earlier news yet.
  if (notes.step === "run" || notes.step === "ask") heard.feedback = linesOf(notes.feedback, feedback);
  const step = isUnasked || isReceivers(notice.reasons?.[0]?.code) ? "run" : "ask";
  return { ...heard, said, step, runs: isPersons ? 0 : notes.runs };
}
