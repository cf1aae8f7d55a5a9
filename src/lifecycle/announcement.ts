import { type OperationState, STATES } from "../api/vocabulary.ts";
import { keyArgument } from "../api/wording.ts";
import { printable } from "../protocol/printable.ts";
import { CAUSES, type Cause } from "./causes.ts";
import type { LifecycleNews } from "./chained.ts";

/** The members of a broker's receipt that its followers read. */
export interface BrokerReceipt extends LifecycleNews {
  seq: number;
  time: string;
  kind: string;
  decision: string;
  actor: string;
  reasons: { state: string; code: string }[];
  handoff?: { idempotency_key: string; from?: string; to?: string };
  claim?: { epoch: number };
  effect?: Record<string, string>;
  /** Present when the operation's state changed. */
  status?: { state: OperationState; cause: Cause; was: OperationState | null };
  approval?: { approver: string };
  /** The grant that an effect counts against, and who signed it. */
  grant?: unknown;
  granted_by?: string;
  latency?: { accept?: number; verify?: number };
  recovery?: { limit?: string };
}

export const ANNOUNCEMENT_TYPES = [
  "approval.requested",
  "question.asked",
  "recovery.escalated",
  "broker.held",
  "broker.resumed",
  ...STATES.map((state) => `operation.${state}` as const),
] as const;

export interface Announcement {
  type: (typeof ANNOUNCEMENT_TYPES)[number];
  /** One line for a person. It holds ids and codes, and nobody's prose. */
  text: string;
}

/** What a receipt means to somebody who is not watching, if anything. */
export function announcementOf(receipt: BrokerReceipt): Announcement | undefined {
  const { kind, decision, status, handoff } = receipt;
  if (kind === "hold" && decision !== "denied") {
    return decision === "resumed"
      ? { type: "broker.resumed", text: `${receipt.actor} resumed the broker.` }
      : { type: "broker.held", text: `The broker is on hold (${decision}).` };
  }
  if (!handoff) return undefined;
  const key = printable(handoff.idempotency_key);
  const argument = printable(keyArgument(handoff.idempotency_key));
  const wait = receipt.events?.findLast(({ event }) => event === "waiting")?.reason ?? "";
  const [, awaited, who = ""] =
    /^(approval|review|answer|operator):(.*)$/s.exec(kind === "event" ? "" : wait) ?? [];
  if (awaited === "approval" || awaited === "review") {
    return {
      type: "approval.requested",
      text: `${key} waits for ${printable(who)} to review it: waybill approve ${argument}`,
    };
  }
  if (awaited === "answer") {
    return {
      type: "question.asked",
      text: `${key} has a question for ${printable(who)}: waybill show ${argument}`,
    };
  }
  if (awaited === "operator" || decision === "escalated") {
    const cause = receipt.recovery?.limit ?? who;
    return {
      type: "recovery.escalated",
      text: `${key} needs a person; retrying has stopped (${cause}): waybill show ${argument}`,
    };
  }
  if (!status) return undefined;
  const detail = status.state === "waiting" ? printable(wait) : CAUSES[status.cause].meaning;
  return { type: `operation.${status.state}`, text: `${key} is ${status.state}${detail && `: ${detail}`}.` };
}
