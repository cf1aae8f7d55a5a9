// An operation's receipts, told in order with the words that were kept beside them.
import { STORY_PAGE, type Story, type StoryStep } from "../../api/story.ts";
import type { Operation } from "../../decide/core/operation.ts";
import { type Words, wordsBlob } from "../../decide/core/words.ts";
import { type StoryReceipt, sentenceOf } from "../../lifecycle/story.ts";
import { decodeText } from "../../protocol/json.ts";
import { explain } from "../../protocol/reasons.ts";
import { isText } from "../../protocol/values.ts";
import type { Broker } from "../context.ts";
import { storedHandoff } from "./stored-handoff.ts";

const hasProse = ({ text_sha256, decision }: StoryReceipt) =>
  text_sha256 !== undefined || decision === "feedback";

/** The first release kept only the latest words, in the operation itself. A receipt names its own by their digest. */
function latestWords({ crypto }: Broker, operation: Operation): Map<string, string> {
  const { question, notice, denials = [], lastRun } = operation;
  const said = [...(notice ? [notice] : []), ...(notice?.earlier ?? [])];
  const texts = [
    question?.text,
    lastRun?.words,
    ...denials.map(({ text }) => text),
    ...said.flatMap(({ text, question }) => [text, question]),
  ];
  return new Map(texts.filter(isText).map((text) => [crypto.sha256(text), text]));
}

async function purposeOf(broker: Broker, { handoff }: StoryReceipt): Promise<string | undefined> {
  return (await storedHandoff(broker.ledger, handoff?.packet_sha256))?.purpose;
}

async function wordsOf(broker: Broker, operation: Operation, receipt: StoryReceipt): Promise<Words> {
  const { seq, decision, reasons, signed_with } = receipt;
  // The broker wrote the purpose of work with no ticket, and it only repeats the branch.
  if ((decision === "delivered" && !signed_with) || decision === "amended")
    return { text: await purposeOf(broker, receipt) };
  if (!hasProse(receipt) && reasons.length === 0) return {};
  const kept = await broker.ledger.blob(wordsBlob(seq));
  if (kept) return JSON.parse(decodeText(kept));
  const { notice } = operation;
  return notice?.receipt === seq
    ? { text: hasProse(receipt) ? notice.text : undefined, reasons: notice.reasons }
    : {};
}

function reasonsOf({ decision, reasons }: StoryReceipt, words: Words): StoryStep["reasons"] {
  if (decision === "sent_back") return undefined;
  if (words.reasons || decision === "staged" || reasons.length === 0) return words.reasons;
  return reasons.map(({ code }) => ({ code, message: explain(code)?.meaning ?? "" }));
}

/** The latest page of the story, or the one before a receipt. */
export async function storyOf(broker: Broker, operation: Operation, before?: number): Promise<Story> {
  const query = { key: operation.key, before, newestFirst: true, limit: STORY_PAGE + 1 };
  const rows = await broker.ledger.receipts(query);
  const receipts = rows
    .slice(0, STORY_PAGE)
    .map(({ line }): StoryReceipt => JSON.parse(line))
    .reverse();
  // A landing says all that its intent did.
  const landed = new Set(
    receipts.flatMap(({ decision, intent }) => (decision === "executed" ? [intent] : [])),
  );
  let latest: Map<string, string> | undefined;
  async function stepOf(receipt: StoryReceipt): Promise<StoryStep> {
    const { seq, time, status, events, link, text_sha256 } = receipt;
    const words = await wordsOf(broker, operation, receipt);
    if (words.text === undefined && text_sha256 !== undefined) {
      latest ??= latestWords(broker, operation);
      words.text = latest.get(text_sha256);
    }
    return {
      receipt: seq,
      time,
      ...sentenceOf(receipt),
      words: words.text,
      lacks: words.isCut ? "cut" : hasProse(receipt) && words.text === undefined ? "lost" : undefined,
      reasons: reasonsOf(receipt, words),
      link: receipt.decision === "executed" ? link : undefined,
      begins: events?.find(({ event }) => event === "delegated")?.handoff_id,
      state: status?.state,
    };
  }
  return {
    steps: await Promise.all(receipts.filter(({ seq }) => !landed.has(seq)).map(stepOf)),
    earlier: rows.length > STORY_PAGE ? receipts[0]?.seq : undefined,
  };
}
