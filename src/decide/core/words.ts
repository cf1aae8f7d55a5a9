// Receipts hold no prose. What was said with a receipt is kept beside it, for the operation's story. No rule reads it.
import type { Notice } from "../../api/views.ts";
import type { Reason } from "../../protocol/reasons.ts";
import type { Draft } from "./draft.ts";
import type { Operation } from "./operation.ts";

/** In characters, for one operation. People have an allowance of their own, so that no agent can crowd them out. */
export const WORDS_ALLOWED = 500_000;
/** Past the allowance only this much of each text is kept, which is less than its receipt takes. */
const START_KEPT = 200;
const REASONS_KEPT = 20;

export interface Words {
  text?: string | undefined;
  reasons?: Pick<Reason, "code" | "message">[] | undefined;
  isCut?: true | undefined;
}

export const wordsBlob = (receipt: number) => `words/${receipt}`;

interface Happening {
  kind: string;
  decision: string;
  reasons?: Reason[] | undefined;
  notice?: Pick<Notice, "kind" | "text"> | undefined;
}

type Speaking = Pick<Operation, "question" | "lastRun" | "wordsKept">;

const PEOPLES_NOTICES: Notice["kind"][] = ["answered", "denied", "told"];

function wordsOf({ question, lastRun }: Speaking, { kind, decision, notice, reasons }: Happening): Words {
  if (decision === "asked") return { text: question?.text };
  if (kind === "account") return { text: lastRun?.words };
  if (notice && [...PEOPLES_NOTICES, "feedback"].includes(notice.kind)) return { text: notice.text };
  // What a stage lacks is told by its codes, except why it needs a review.
  const told = reasons?.filter(({ code }) => decision !== "staged" || code === "review_required") ?? [];
  const kept = told.slice(0, REASONS_KEPT).map(({ code, message }) => ({ code, message }));
  return kept.length > 0 ? { reasons: kept } : {};
}

const lengthOf = ({ text = "", reasons = [] }: Words) =>
  reasons.reduce((sum, { message }) => sum + message.length, text.length);

function startOf(words: Words): Words {
  if (lengthOf(words) <= START_KEPT) return words;
  const start = (text: string) => text.slice(0, START_KEPT).toWellFormed();
  return {
    text: words.text && start(words.text),
    reasons: words.reasons?.slice(0, 1).map(({ code, message }) => ({ code, message: start(message) })),
    isCut: true,
  };
}

/** Keeps the words that go with this receipt, if it has any. Gives how much the operation has kept by then. */
export function keepWords(
  draft: Draft,
  operation: Speaking,
  happening: Happening,
  receipt: number,
): Operation["wordsKept"] {
  const said = wordsOf(operation, happening);
  if (lengthOf(said) === 0) return operation.wordsKept;
  const whose = PEOPLES_NOTICES.some((kind) => kind === happening.notice?.kind) ? "people" : "others";
  const before = operation.wordsKept?.[whose] ?? 0;
  const words = before + lengthOf(said) <= WORDS_ALLOWED ? said : startOf(said);
  draft.putBlob(wordsBlob(receipt), new TextEncoder().encode(JSON.stringify(words)));
  return { ...operation.wordsKept, [whose]: before + lengthOf(words) };
}
