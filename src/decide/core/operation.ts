import type { AttemptUsage, Link, Notice, Pins, StoredFile } from "../../api/views.ts";
import { MERGED, type OperationState } from "../../api/vocabulary.ts";
import type { History } from "../../lifecycle/history.ts";
import type { RecoveryRecord } from "../../lifecycle/recovery.ts";
import type { Approval, OnFailure, Params } from "../../protocol/packet.ts";
import type { LifecycleLimits } from "../../protocol/policy.ts";
import type { Reason } from "../../protocol/reasons.ts";
import { MINUTE } from "../../protocol/time.ts";
import { type JsonObject, merged } from "../../protocol/values.ts";
import type { GivenGrant } from "./given-grant.ts";

/** All that the broker knows of the work under one idempotency key, beside its claim. Times are epoch ms. */
export interface Operation {
  key: string;
  from: string;
  to: string;
  /** An agent that sent it lists it among its own. People see everything anyway. */
  sentByAgent?: boolean | undefined;
  history: History;
  /** `isListedFirst` marks work that needs a person, though its state is no trouble. */
  status: {
    state: OperationState;
    since: number;
    changesAt?: number | undefined;
    isListedFirst?: true | undefined;
  };
  traceparent?: string | undefined;

  /** Absent for work with no packet. */
  terms?: Terms | undefined;
  /** Work with no packet: its attempts so far, and whether it is safe to do twice. */
  attemptIds?: string[] | undefined;
  idempotent?: boolean | undefined;

  /** Counts changes to the packet and the approvals, whose signatures are checked outside the lock. */
  revision: number;
  approvals?: GivenApproval[] | undefined;
  /** A digest of where each action's target was when its approvals were given. */
  addresses?: Pins | undefined;
  /** Digests of approvals that no longer count, and can never be given again. */
  voided?: string[] | undefined;

  /** The registry version at the latest claim. A receiver that was revoked since holds nothing, even if re-added. */
  claimedUnder?: number | undefined;
  stages?: Stage[] | undefined;
  /** When the broker should propose the effects that follow one that was staged or executed. */
  followUpAt?: number | undefined;
  /** A person has sent it back, so from then on a person approves each effect. */
  wasDenied?: boolean | undefined;
  /** For the next review: which versions people have read, and why they sent it back. */
  readings?: Reading[] | undefined;
  denials?: { by: string; text: string; at: number; landing: number }[] | undefined;
  /** At most one effect is under way at a time. */
  intent?: Intent | undefined;
  /** Given up by an operator, and still watched in case they land late. */
  abandoned?: Intent[] | undefined;
  /** Actions that may have happened in the time that a restore lost. */
  doubts?: Effect[] | undefined;
  executed?: (Effect & { receipt: number })[] | undefined;

  /** Its `id` is the receipt that recorded it. `replacesOpen` says that an earlier one was never answered. */
  question?:
    | { id?: number | undefined; to: string; text: string; replacesOpen?: boolean | undefined }
    | undefined;
  /** Its last question has had no answer, whether or not that is still open. */
  hasUnanswered?: boolean | undefined;
  /** By these a late answer to the last question is told from an answer to the next. */
  lastAnswer?: { by: string; textSha256: string } | undefined;
  /** `completion` is the receipt of the report that is to be judged. */
  review?: { completion: number; noChange: boolean } | undefined;
  verification?: { completion: number; dueAt: number } | undefined;
  /** The agent's own account of its latest run, and of what its runs have used. */
  lastRun?:
    | { id: string; attempt: number; words?: string | undefined; commit?: string | undefined }
    | undefined;
  usage?: AttemptUsage[] | undefined;
  handedIn?: StoredFile[] | undefined;
  notice?: Notice | undefined;
  /** How many characters have been kept for its story. */
  wordsKept?: { people?: number; others?: number } | undefined;
  /** What was said to its agent unasked, until a wait has given it. */
  unheard?: Message[] | undefined;
  followed?: Followed | undefined;
  /** It is offered to no worker until these dependencies have been merged. */
  startsAfter?: string[] | undefined;
  /** What the barrier last wrote that it is waiting for. */
  awaited?: string | undefined;

  recovery?: RecoveryRecord | undefined;
  /** It is queued behind its receiver's other work, and at the last look there was none. */
  wasReceiverIdle?: true | undefined;
  /** When the operator's recovery rules should next look at it, or the broker at whether it is still only queued. */
  tendAt?: number | undefined;
}

/** What the rules need of a packet without reading it. */
export interface Terms {
  id: string;
  traceId: string;
  packetSha256: string;
  summary: string;
  files: StoredFile[];
  effects: TermsEffect[];
  /** The kinds of effect that its receiver may ask for beyond the plan. */
  onRequest?: string[] | undefined;
  expected: string;
  expiresAt: number;
  /** The latest time that the ledger has stepped back from while it held this packet. */
  timeReached?: number | undefined;
  limits: LifecycleLimits;
  dependsOn: string[];
  ownedPaths: string[];
  arenas: string[];
  parent?: string | undefined;
  /** For work that was passed on: the key of the first handoff in its line. */
  root?: string | undefined;
  /** The grant that its agent started it under, and the person who made that. */
  grant?: string | undefined;
  sponsor?: string | undefined;
  /** Present if the broker began it. The key that it signed with counts for this packet, and for nothing else. */
  ticketless?: { publicKey: string; isOneOff?: boolean | undefined } | undefined;
  /** The branches that it plans to act on, which commands take in place of its key. */
  branches?: string[] | undefined;
  onFailure: OnFailure;
  budgetUsd: number;
}

export interface TermsEffect {
  action: string;
  type: string;
  optional: boolean;
  /** It follows another, and the broker proposes it by itself. */
  automatic?: true | undefined;
  /** It opens something for the work to follow, or brings that to its end. */
  bearing?: "opens" | "ends" | undefined;
  /** Present if it was added on request, and so is not in the packet. */
  params?: Params | undefined;
}

export interface Message {
  kind: "feedback" | "told";
  by?: string | undefined;
  text: string;
}

/** What an effect has opened, by that effect's type, pins and memo. */
export interface Followed extends Pick<Effect, "type" | "pins" | "memo"> {
  /** The receipt of that effect. */
  since: number;
  link?: Link | undefined;
  /** What the work waits for, while somebody holds it. */
  awaits?: string | undefined;
  /** Its agent has reported that it has nothing more to do. */
  isHandedIn?: true | undefined;
  /** The ids of the news that has been passed on, and its connector's mark of how far it has read. */
  heard: string[];
  stamp?: string | undefined;
  /** `left` is for work that ended first. */
  end?: "merged" | "closed" | "left" | undefined;
}

export interface GivenApproval {
  approval: Approval;
  /** Of the signed text. */
  digest: string;
  /** The fingerprint of the effect that was staged when a person gave it, if it pins all of that. */
  reviewed?: string | undefined;
  /** The routine grant that it signs too, which begins when that effect lands. */
  grant?: GivenGrant | undefined;
}

/** How an effect moves a target that has one state at a time, such as a branch. */
export interface Move {
  /** From `lineOf`. */
  line: string;
  /** Absent if the effect creates the target. */
  from?: string | undefined;
  /** Absent if the effect deletes the target. */
  to?: string | undefined;
  /** It takes back some of what the target had. */
  isRewrite?: boolean | undefined;
  /** Present if the target is its agent's own afterwards: the parts of it that others have added. */
  others?: string[] | undefined;
  /** The target is everybody's, as a default branch is. */
  isShared: boolean;
}

export interface Effect {
  action: string;
  type: string;
  pins: Pins;
  /** What its connector needs to look for it. It stays out of the chain. */
  memo?: Pins | undefined;
  /** Of what the agent asked for, by which a retry is known. */
  paramsSha256?: string | undefined;
  /** The same for every effect that does just the same. */
  contentSha256?: string | undefined;
  /** A digest of where its target was when it was inspected. */
  address?: string | undefined;
  /** What its connector has for the agent, once it was sent. The chain gets only its digest. */
  output?: { value: JsonObject; sha256: string } | undefined;
  move?: Move | undefined;
  /** For work that was passed on: the planned action that it uses up in each handoff above. */
  standsFor?: { key: string; action: string }[] | undefined;
}

/** An effect that has been inspected. */
export interface Proposal extends Effect {
  fingerprint: string;
  /** A staged effect, of this work or other, that must land before it. */
  after?: { key: string; fingerprint: string } | undefined;
  restsOn?: Move | undefined;
  /** What the inspection saw, for the receipt. */
  observed: JsonObject;
}

/** Bytes kept in the ledger as numbered chunks. */
export interface Payload {
  id: string;
  chunks: number;
  bytes: number;
}

export interface Stage extends Proposal {
  payload: Payload;
  since: number;
  lacks: Reason[];
  /** Who or what it waits for, such as `approval:owner`. Absent while the broker is the one to act. */
  awaits?: string | undefined;
  retryAt?: number | undefined;
  failures: number;
}

/** A staged version that a person has opened or decided on. */
export interface Reading extends Pick<Stage, "pins" | "payload"> {
  by: string;
  line: string;
  at: number;
  /** The receipt of the latest landing by then. */
  landing: number;
  wasOpened?: true | undefined;
  verdict?: "sent_back" | "approved" | undefined;
  /** Its payload has outlived its stage. */
  isKept?: true | undefined;
}

export interface Intent extends Proposal {
  /** The receipt that recorded it. */
  id: number;
  approvals: Approval[];
  /** The grant that it counts against. */
  grant?: string | undefined;
  startedAt?: number | undefined;
  /** No send starts after this. */
  deadline: number;
  /** When to look at the target next. */
  checkAt: number;
  unknown?: boolean | undefined;
  /** The broker that sent it saw the send end, so there is no need to wait for its deadline. */
  isOver?: true | undefined;
  /** At the last look, the target could not settle it, so only an operator's word can. It decides only advice. */
  needsFinding?: true | undefined;
  /** The work was cancelled or denied after this was recorded, so it is not sent again. */
  isStopped?: boolean | undefined;
  /** It was given up because a repeat is safe, and not on an operator's word that it had no effect. */
  mayStillLand?: boolean | undefined;
  /** How often it has been looked for since its watch ran out. */
  lastLooks?: number | undefined;
}

export const packetBlob = (packetSha256: string) => `packet/${packetSha256}`;
export const fileBlob = (sha256: string) => `file/${sha256}`;
/** What is handed in belongs to one operation, so it can be dropped when a later copy replaces it. */
export const resultBlob = (key: string, sha256: string) => `result/${sha256}/${key}`;
export const chunkBlob = (payloadId: string, index: number) => `chunk/${payloadId}/${index}`;

export function isVerified({ history }: Operation): boolean {
  return history.attempt.verdict?.event === "outcome_verified";
}

export function isClosed({ history }: Operation): boolean {
  return history.attempt.closed !== undefined;
}

export function isCancelled({ history }: Operation): boolean {
  return history.attempt.closed?.event === "cancelled";
}

export const isOpen = (operation: Operation) => !isVerified(operation) && !isCancelled(operation);

export const isFollowing = (operation: Operation): operation is Operation & { followed: Followed } =>
  operation.followed !== undefined && !operation.followed.end && isOpen(operation);

/** Once it has a pull request, only the merge of that makes it done. */
export const promisesMerge = ({ terms }: Operation) =>
  terms?.expected === MERGED || (terms?.ticketless !== undefined && terms.onRequest !== undefined);

/** How long the handoff of a one-off effect stays open once that was refused or sent back. */
const IDLE_MS = 10 * MINUTE;

/** When work with no ticket ends by itself. */
export function lapsesAt(operation: Operation): number | undefined {
  const { terms, status, intent, doubts } = operation;
  if (!terms?.ticketless || !isOpen(operation)) return undefined;
  const isIdle = terms.ticketless.isOneOff && !isPending(operation) && !intent && !doubts;
  return isIdle ? Math.min(terms.expiresAt, status.since + IDLE_MS) : terms.expiresAt;
}

/** Who stands behind the work: its sender, or for what an agent started, the person whose grant let it. */
export function principalOf({ terms, from }: Pick<Operation, "terms" | "from">): string {
  return terms?.sponsor ?? from;
}

export const isExecuted = ({ executed }: Operation, action: string) =>
  executed?.some((done) => done.action === action) ?? false;

export function stageOf(operation: Operation, action: string): Stage | undefined {
  return operation.stages?.find((stage) => stage.action === action);
}

export const isRemoval = ({ move }: Effect) => move !== undefined && move.to === undefined;

export function stagesToReview(operation: Pick<Operation, "stages">): Stage[] {
  return operation.stages?.filter(({ awaits }) => awaits?.startsWith("approval:")) ?? [];
}

type Awaiting = Omit<Operation, "history" | "status">;

/** Work with no ticket whose first proposal was refused has nothing under way, whatever its agent is told after that. */
function isTurnedAway(
  { terms, executed, intent, stages, awaited }: Awaiting,
  news: Notice["kind"] | undefined,
) {
  const isRefused = news === "refused" || (news === "told" && awaited?.startsWith("proposal:"));
  return terms?.ticketless && !executed && !intent && !stages && isRefused;
}

/** What the barrier itself is holding the work for, a person first. */
export function awaitedBy(operation: Awaiting, news = operation.notice?.kind): string | undefined {
  if (operation.question) return `answer:${operation.question.to}`;
  if (operation.review) return `review:${principalOf(operation)}`;
  if (operation.startsAfter) return `dependency:${operation.startsAfter.join(",")}`;
  const waiting = operation.stages?.filter(({ awaits }) => awaits) ?? [];
  // One that only comes after another stage does not tell what holds them both up.
  const stage = stagesToReview(operation)[0] ?? waiting.find(({ after }) => !after) ?? waiting[0];
  const awaited = stage?.awaits ?? operation.followed?.awaits;
  return awaited ?? (isTurnedAway(operation, news) ? `proposal:${operation.to}` : undefined);
}

/** Whether the receiver has asked for something whose end it has yet to hear. */
export function isPending(operation: Operation): boolean {
  const { stages, intent, question, review, verification, followUpAt } = operation;
  return Boolean(
    stages?.length ||
      (intent && !intent.unknown) ||
      question ||
      review ||
      verification ||
      followUpAt ||
      operation.followed?.isHandedIn,
  );
}

/** A report of completion that is still to be judged lapses when the work goes on or changes hands. */
export function unjudged(operation: Operation): Operation {
  return merged(operation, { review: undefined, verification: undefined });
}
