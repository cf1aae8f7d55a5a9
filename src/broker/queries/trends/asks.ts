// What counts as a decision that a task asked of somebody.
import { BARRIER } from "../../../api/vocabulary.ts";
import type { BrokerReceipt } from "../../../lifecycle/announcement.ts";

export interface Asks {
  /** One entry for each decision: the name of the one who was asked, or `ANY_OPERATOR`. Approvers are joined by commas. */
  of: readonly string[];
  /** What the task waits for now, a question aside. */
  wait?: string | undefined;
  /** The digest of the question that is open. */
  question?: string | undefined;
}

export const NO_ASKS: Asks = { of: [] };

const ANY_OPERATOR = "";

/**
 * A task asks for a decision each time that it starts to wait for a review or an operator, and with each new question.
 * So effects that wait together are one decision, and so is a push that replaces one which is still waiting.
 */
export function withAsks(asks: Asks, receipt: BrokerReceipt & { of?: string; text_sha256?: string }): Asks {
  const { kind, decision, events, of = ANY_OPERATOR, text_sha256 } = receipt;
  if (kind === "question" && decision === "asked") {
    const isRepeat = text_sha256 === asks.question;
    return isRepeat ? asks : { ...asks, of: [...asks.of, of], question: text_sha256 };
  }
  const asked = kind === "recovery" && decision === "escalated" ? [...asks.of, ANY_OPERATOR] : asks.of;
  const last = events?.at(-1);
  if (!last) return asked === asks.of ? asks : { ...asks, of: asked };
  // An agent may report a wait in any words, so only the broker's own count.
  const awaited = last.event === "waiting" && last.actor === BARRIER ? last.reason : undefined;
  const [, wait, who = ""] = /^(approval|review|operator|answer):(.*)$/s.exec(awaited ?? "") ?? [];
  // An open question hides what else the task waits for, unless a decision has just ended that.
  const isDecided = decision === "sent_back" || decision === "intended";
  if (wait === "answer") return { ...asks, of: asked, wait: isDecided ? undefined : asks.wait };
  const isNew = wait !== undefined && wait !== asks.wait;
  return { of: isNew ? [...asked, wait === "operator" ? ANY_OPERATOR : who] : asked, wait };
}

/** What one agent asked of another is no decision of a person's. */
export function countAsksOfPeople(asked: Asks["of"], isAgent: (name: string) => boolean): number {
  return asked.filter((names) => !names.split(",").every(isAgent)).length;
}
