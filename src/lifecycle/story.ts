// A receipt of an operation, said in plain words.

import * as types from "../api/effect-types.ts";
import type { StoryStep } from "../api/story.ts";
import type { Link } from "../api/views.ts";
import { BARRIER, type EventName, sentence } from "../api/vocabulary.ts";
import { describeEffect, describeWait, isDeletion } from "../api/wording.ts";
import { distinct, own } from "../protocol/values.ts";
import type { BrokerReceipt } from "./announcement.ts";
import { CAUSES } from "./causes.ts";
import type { LifecycleEvent } from "./chained.ts";
import { parseExpectation } from "./expectation.ts";

/** The further members of a receipt that its story reads. */
export interface StoryReceipt extends BrokerReceipt {
  handoff?: BrokerReceipt["handoff"] & { packet_sha256?: string };
  text_sha256?: string;
  of?: string;
  /** Those that an effect was sent under. */
  approvals?: { approver: string }[];
  approval?: { approver: string; action?: string; params?: Record<string, unknown> };
  handed_in_by?: string;
  /** Absent from an approval that came before what it approves. */
  waited_ms?: number;
  /** The receipt that recorded the intent to send. */
  intent?: number;
  link?: Link;
  obstacle?: string;
  parent?: string;
  signed_with?: string;
  performed_under?: string;
  found_by?: string;
  late?: boolean;
  no_change?: boolean;
  handed_in?: { path: string }[];
  recovery?: { limit?: string; rule?: string };
}

const listed = (names: string[]) => new Intl.ListFormat("en-GB").format(distinct(names));
/** A name keeps its own spelling at the start of a sentence. */
const who = ({ actor }: Pick<StoryReceipt, "actor">) => (actor === BARRIER ? "The broker" : actor);
const receiverOf = ({ handoff }: StoryReceipt) => handoff?.to ?? "its receiver";
const because = (reason: string | undefined) => (reason ? `: ${reason.replace(/\.$/, "")}.` : ".");
const reasonOf = ({ events }: StoryReceipt, name: EventName) =>
  events?.find(({ event }) => event === name)?.reason;
const pullOf = ({ link }: StoryReceipt) => (link ? `pull request ${link.number}` : "its pull request");

const NOUNS = {
  [types.GITHUB_PULL_REQUEST]: "a pull request",
  [types.PULL_REQUEST_EDIT]: "an edit of the pull request",
  [types.PULL_REQUEST_MERGE]: "the merge of the pull request",
  [types.FORGE_COMMENT]: "a comment",
};

function effectOf({ effect: pins }: StoryReceipt): string {
  const { action, type = "", tool, commit, tag } = pins ?? {};
  if (!pins || action === undefined) return "what was proposed";
  const noun = own(NOUNS, type);
  if (noun) return noun;
  if (commit === undefined) {
    if (tool !== undefined) return `a call of ${tool}`;
    return type === types.GIT_PUSH ? "a push" : `the request "${action}"`;
  }
  if (pins.remote === undefined) return `commit ${commit.slice(0, 12)}`;
  const described = describeEffect({ action, pins });
  return tag !== undefined || isDeletion(pins) ? described : `commit ${described}`;
}

function authorityOf({ approvals = [], grant, granted_by }: StoryReceipt): string {
  const parts = [
    approvals.length > 0 && `It was approved by ${listed(approvals.map(({ approver }) => approver))}.`,
    granted_by &&
      (approvals.length > 0
        ? `It used grant ${grant} of ${granted_by}.`
        : `Nobody reviewed it: it went out under grant ${grant} of ${granted_by}.`),
  ];
  return parts.filter(Boolean).join(" ");
}

function landed(receipt: StoryReceipt): string {
  const { effect, found_by, late, actor, link } = receipt;
  const isOpening = effect?.type === types.GITHUB_PULL_REQUEST && link;
  const what = isOpening ? `Pull request ${link.number} was opened` : `${sentence(effectOf(receipt))} landed`;
  const how =
    found_by === "operator" ? `, on the word of ${actor}` : late ? ", after it had been given up" : "";
  return `${what}${how}. ${authorityOf(receipt)}`.trim();
}

function staged(receipt: StoryReceipt): string {
  const awaited = reasonOf(receipt, "waiting");
  const wait = awaited ? `, and the work waits for ${describeWait(awaited)}` : " until it may go ahead";
  return receipt.actor === BARRIER
    ? `The broker keeps ${effectOf(receipt)}${wait}.`
    : `${receipt.actor} proposed ${effectOf(receipt)}. The broker keeps it${wait}.`;
}

function approved({ approval, actor, handed_in_by, waited_ms }: StoryReceipt): string {
  const { commit, title } = approval?.params ?? {};
  const what =
    typeof commit === "string" && !title
      ? `commit ${commit.slice(0, 12)}`
      : `the action "${approval?.action}"`;
  const carrier = handed_in_by ? ` The approval was handed in by ${handed_in_by}.` : "";
  return `${approval?.approver ?? actor} approved ${what}${waited_ms === undefined ? " in advance" : ""}.${carrier}`;
}

function sent(receipt: StoryReceipt): string {
  const { events, parent, grant, granted_by, signed_with } = receipt;
  const to = receiverOf(receipt);
  if (signed_with) return `${to} began this work with no ticket, under grant ${grant} of ${granted_by}.`;
  const from = events?.[0]?.actor ?? receipt.actor;
  if (grant) return `${from} began this work under grant ${grant}.`;
  return parent
    ? `${from} passed this part of ${parent} on to ${to}.`
    : `${from} asked ${to} to do this work.`;
}

function completed(receipt: StoryReceipt): string {
  const cause = reasonOf(receipt, "completed");
  if (receipt.actor === BARRIER) return `The broker ended the work as done${because(cause)}`;
  const files = receipt.handed_in?.map(({ path }) => path) ?? [];
  const what = cause === "no change" ? "that nothing needed changing" : "the work complete";
  return `${receipt.actor} reported ${what}${files.length > 0 ? `, and handed in ${listed(files)}` : ""}.`;
}

const OBSTACLES = {
  conflict: "conflicts with its base branch",
  failed: "has checks that failed",
  cancelled: "has checks that were cancelled",
  checks: "has checks that are running",
  draft: "is a draft",
  partly_read: "has checks or comments that cannot be passed on",
  unreadable: "cannot be read by the broker",
};

/** How a pull request stands, as the end of a sentence about it. */
export const describeObstacle = (obstacle: string | undefined) =>
  own(OBSTACLES, obstacle ?? "") ?? "is open, and no failed or running check has been seen";

/** What will show that the work is done, as the end of "Done when". */
export function describeExpectation(reference: string): string {
  const expected = parseExpectation(reference);
  if (expected.kind === "file")
    return `the file ${expected.path} is there${expected.sha256 ? ", with the digest that was asked for" : ""}`;
  if ("name" in expected)
    return `the ${expected.kind === "test" ? "test" : "web check"} "${expected.name}" passes`;
  const ends = { effects: "all that it must send has landed", review: "a person confirms the outcome" };
  return own(ends, expected.kind) ?? "its pull request is merged";
}

const REPORTS: Record<EventName, (event: LifecycleEvent, receipt: StoryReceipt) => string> = {
  delegated: (_event, receipt) => `asked ${receiverOf(receipt)} to do this work`,
  accepted: () => "accepted the work",
  progress: () => "reported progress",
  waiting: ({ reason = "" }) => `reported that it waits for ${describeWait(reason)}`,
  completed: () => "reported the work complete",
  outcome_failed: () => "found that the outcome is not what was asked for",
  outcome_verified: () => "confirmed the outcome",
  rejected: () => "turned the work down",
  cancelled: () => "cancelled the work",
  resolved: () => "cleared the doubt about this work, and let the broker try again",
};

function reported(receipt: StoryReceipt): string {
  const [event] = receipt.events ?? [];
  if (!event) return `${who(receipt)} made a report.`;
  const reason = event.event === "waiting" ? undefined : event.reason;
  return `${who(receipt)} ${REPORTS[event.event](event, receipt)}${because(reason)}`;
}

const LIMITS = {
  not_idempotent: "the work was not marked as safe to do twice",
  on_failure: "its sender did not allow it to be tried again",
  max_attempts: "it has been tried as often as the rule allows",
  time_limit: "the rule's time limit has passed",
  cost_limit: "another try would pass the rule's cost limit",
};

const recoverer = (receipt: StoryReceipt) =>
  receipt.recovery?.rule === undefined ? who(receipt) : `The recovery rule "${receipt.recovery.rule}"`;

const noticed = ({ status }: StoryReceipt) =>
  status && status.cause !== "waiting"
    ? `The broker noted the work's state: ${CAUSES[status.cause].meaning}.`
    : "The broker looked at the work's state again.";

type Telling = [tone: StoryStep["tone"], say: (receipt: StoryReceipt) => string];

/** By kind and decision. Refusals of a request are in `REFUSED`. */
// biome-ignore format: a table reads best with a row to a line
export const TELLINGS: Record<string, Telling> = {
  "send delivered": ["plain", sent],
  "amend amended": ["plain", (r) => `${who(r)} changed the terms of the work. Earlier approvals no longer count.`],
  "claim accepted": ["plain", (r) => `${who(r)} took up the work.`],
  "claim taken_over": ["plain", (r) => `${who(r)} took the work over from its earlier run.`],
  "event recorded": ["plain", reported],
  "question asked": ["warn", (r) => `${who(r)} asked ${r.of ?? "a person"} a question.`],
  "question answered": ["plain", (r) => `${who(r)} answered.`],
  "question withdrawn": ["plain", (r) => `${who(r)} withdrew its question.`],
  "message told": ["plain", (r) => `${who(r)} wrote to ${receiverOf(r)}.`],
  "account recorded": ["plain", (r) => `A run of ${r.actor} ended.${r.text_sha256 ? " These are its own words, which nobody has checked." : ""}`],
  "effect staged": ["warn", staged],
  "effect intended": ["plain", (r) => `The broker began to send ${effectOf(r)}. ${authorityOf(r)}`.trim()],
  "effect under_way": ["plain", (r) => `The broker was still sending ${effectOf(r)}.`],
  "effect executed": ["good", landed],
  "effect performed_by_child": ["good", (r) => `${sentence(effectOf(r))} landed as part of ${r.performed_under}, which this work was passed on to.`],
  "effect errored": ["warn", (r) => `${sentence(effectOf(r))} could not go out, for a reason that may pass.`],
  "effect denied": ["bad", (r) => `${sentence(effectOf(r))} was refused.`],
  "effect unconfirmed": ["doubt", (r) => `${sentence(effectOf(r))} was sent, and the broker could not see whether it landed.`],
  "effect abandoned": ["warn", (r) => `${who(r)} settled that ${effectOf(r)} had not landed.`],
  "approval approval_accepted": ["good", approved],
  "approval lapsed": ["warn", () => "The approvals stopped counting, because the address of their target had changed."],
  "review sent_back": ["bad", (r) => `${who(r)} sent the work back.`],
  "complete completed": ["plain", completed],
  "complete handed_in": ["plain", (r) => `${who(r)} reported that it has nothing more to do.`],
  "verification verified": ["good", (r) => `${who(r)} confirmed ${r.no_change ? "that nothing needed changing" : "the outcome"}.`],
  "verification failed": ["bad", () => "The broker checked the outcome, and it is not what was asked for."],
  "verification unreachable": ["doubt", () => "The broker could not check the outcome."],
  "follow seen": ["plain", (r) => `${sentence(pullOf(r))} ${describeObstacle(r.obstacle)}.`],
  "follow feedback": ["warn", (r) => `${sentence(pullOf(r))} ${describeObstacle(r.obstacle)}. The broker passed this news of it on to ${receiverOf(r)}.`],
  "follow merged": ["good", (r) => `${sentence(pullOf(r))} was merged.`],
  "follow closed": ["bad", (r) => `${sentence(pullOf(r))} was closed without a merge, which ended the work.`],
  "cancel cancelled": ["bad", (r) => `${who(r)} cancelled the work${because(reasonOf(r, "cancelled"))}`],
  "release released": ["warn", (r) => `${who(r)} took the work from ${receiverOf(r)}, and offered it again.`],
  "recovery redeliver": ["warn", (r) => `${recoverer(r)} offered the work to ${receiverOf(r)} again.`],
  "recovery fence_and_redeliver": ["warn", (r) => `${recoverer(r)} took the work from ${receiverOf(r)}, and offered it again.`],
  "recovery verify": ["plain", (r) => `${recoverer(r)} had the outcome checked again.`],
  "recovery request_artifact": ["warn", (r) => `${recoverer(r)} asked ${receiverOf(r)} to hand in the result, without doing the work again.`],
  "recovery escalated": ["bad", (r) => `${recoverer(r)} stopped, and left the work to a person${because(own(LIMITS, r.recovery?.limit ?? ""))}`],
  "dependency met": ["plain", () => "Work that this depends on was merged."],
  "dependency unmet": ["plain", () => "The work was held back until what it depends on has been merged."],
  "dependency closed": ["bad", () => "Work that this depends on was closed unfinished."],
  "dependency reopened": ["plain", () => "Work that this depends on was taken up again."],
  "status observed": ["warn", noticed],
  "status behind": ["plain", () => "The work was still waiting for its turn, behind other work."],
  "status retimed": ["plain", () => "The broker's clock was set back, so this work's times were moved with it."],
  "restore voided": ["doubt", () => "The broker was restored from a backup, so this work's claim and approvals were made void."],
};

const REFUSED = {
  send: "to send work under this key",
  amend: "to change the terms",
  claim: "to take up the work",
  event: "to make a report",
  question: "to ask or answer a question",
  message: "to write to the agent",
  account: "to record how a run ended",
  approval: "to approve",
  review: "to send the work back",
  complete: "to report the work complete",
  cancel: "to cancel the work",
  release: "to take the work from its holder",
  recovery: "to recover the work",
  reconcile: "to settle an unknown outcome",
};

/** What a receipt records. It may hold names and reasons that others chose, so it is only ever shown as text. */
export function sentenceOf(receipt: StoryReceipt): Pick<StoryStep, "text" | "tone"> {
  const { kind, decision } = receipt;
  const [tone, say] = own(TELLINGS, `${kind} ${decision}`) ?? [];
  if (tone && say) return { tone, text: say(receipt) };
  if (decision !== "denied")
    return { tone: "plain", text: `${who(receipt)} did something that only its receipt describes.` };
  const request = own(REFUSED, kind);
  return {
    tone: "bad",
    text: `The broker refused a request by ${receipt.actor}${request ? ` ${request}` : ""}.`,
  };
}
