import type { RefusalAnswer } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import { checkDuplicates } from "../../checker/duplicates.ts";
import { type Examination, type Examined, reasonsIn } from "../../checker/examine.ts";
import type { Claim } from "../../ledger/claim-record.ts";
import { DEFAULT_CLAIM_LIMIT_MS, reserve } from "../../ledger/holding.ts";
import { classify } from "../../lifecycle/classify.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { redelivery, tellDependants, unmerged } from "../core/attempts.ts";
import { assertRegistryVersion, type Caller, type Draft, rule, StaleCheck } from "../core/draft.ts";
import { about, type EventDraft, journal } from "../core/journal.ts";
import { isCancelled, isClosed, type Operation, type Terms, unjudged } from "../core/operation.ts";
import {
  cancelledFault,
  holdFault,
  notPermitted,
  revokedFault,
  ticketlessClaimFault,
  unresolvedFault,
} from "../core/rights.ts";
import { unstaged } from "../core/stages.ts";
import { exclusivePathFaults } from "./exclusive-paths.ts";

export interface ClaimRequest {
  caller: Caller;
  key: string;
  tokenSha256: string;
  /** Of the packet with this digest. */
  packetSha256: string;
  examination: Examination;
  /**
   * `next` asks for any handoff, so passing over one that is not free is no refusal.
   * `takeover` fences out the same agent's earlier self.
   */
  mode: "plain" | "next" | "takeover";
}

export type ClaimOutcome =
  | { decision: "ACCEPT"; epoch: number; operation: Operation; claim: Claim; examined: Examined }
  | { decision: "SKIPPED" }
  /** This token already holds another key, whose answer was lost. */
  | { decision: "HOLDS_OTHER"; key: string }
  | RefusalAnswer;

/** Whether the claim is still held. `revoked` is one that is reserved, for a receiver who has lost it. */
type Standing = "held" | "revoked" | "free";

function standingOf(draft: Draft, operation: Operation, existing: Claim | undefined): Standing {
  if (existing?.state !== "RESERVED") return "free";
  return revokedFault(draft, operation) ? "revoked" : "held";
}

export const claim = rule((draft, request: ClaimRequest): ClaimOutcome => {
  const { caller, key, examination, tokenSha256, mode } = request;
  assertRegistryVersion(draft, caller.registryVersion);
  const holding = mode === "next" ? draft.get("request", tokenSha256)?.key : undefined;
  if (holding !== undefined && holding !== key) return { decision: "HOLDS_OTHER", key: holding };

  return about(draft, { kind: "claim", key, caller }, (operation, deny): ClaimOutcome => {
    const { terms } = operation;
    if (terms?.packetSha256 !== request.packetSha256) throw new StaleCheck();
    if (caller.name !== operation.to) return deny(notPermitted(`its receiver, ${operation.to},`, "claim it"));
    const existing = draft.claim(key);
    const own = reasonsIn(examination.findings);
    const standing = standingOf(draft, operation, existing);
    const isRepeat = standing === "held" && existing?.claim_token_sha256 === tokenSha256;
    if (isRepeat && examination.handoff && own.length === 0) {
      return {
        decision: "ACCEPT",
        epoch: existing.epoch ?? 1,
        operation,
        claim: existing,
        examined: examination,
      };
    }

    const obstacles = obstaclesTo(draft, operation, terms, request, standing);
    if (obstacles.length > 0) {
      if (mode === "next" && holding === undefined) return { decision: "SKIPPED" };
      return deny(...reasonsIn({ ...examination.findings, duplicates: obstacles }));
    }
    // It was sent before what it depends on, or has been given back.
    const startsAfter =
      mode === "next" && standing === "free" && !isClosed(operation) && unmerged(draft, terms.dependsOn);
    if (startsAfter) {
      journal(
        draft,
        { ...operation, startsAfter },
        { kind: "dependency", decision: "unmet", actor: BARRIER },
      );
      return { decision: "SKIPPED" };
    }
    if (own.length === 0 && examination.handoff)
      return accept(draft, { ...operation, startsAfter: undefined }, terms, request, examination, standing);
    const staysOpen = standing !== "free" || isClosed(operation) || terms.expiresAt <= draft.now;
    return staysOpen ? deny(...own) : reject(draft, operation, caller, own);
  });
});

/** What stands in the way for now, through no fault of the packet. */
function obstaclesTo(
  draft: Draft,
  operation: Operation,
  terms: Terms,
  request: ClaimRequest,
  standing: Standing,
): Reason[] {
  const { examination, tokenSha256, mode } = request;
  const existing = draft.claim(operation.key);
  const isLive = standing !== "free";
  const isSpent =
    existing?.spent_tokens?.includes(tokenSha256) ||
    (existing?.claim_token_sha256 === tokenSha256 &&
      (existing.state === "RELEASED" || standing === "revoked"));
  if (isCancelled(operation)) return [cancelledFault(operation)];
  const unmovable = ticketlessClaimFault(operation);
  if (unmovable) return [unmovable];
  if (isSpent)
    return [
      reason("claim_token_spent", "the claim that this token held was released, or its holder revoked"),
    ];
  const held = holdFault(draft, operation);
  if (held) return [held];
  if (!examination.handoff) return [];
  if (examination.findings.freshness?.length === 0 && terms.expiresAt <= draft.now) throw new StaleCheck();

  const isTakeover = isLive && mode === "takeover";
  const unresolved = isTakeover || !isLive ? unresolvedFault(operation) : undefined;
  if (unresolved) return [unresolved];
  if (isTakeover) {
    const isWorking = standing === "held" && classify(operation.history, draft.now).state === "working";
    return isWorking
      ? [reason("holder_active", `the holder of ${operation.key} has made progress lately`)]
      : [];
  }
  const rules = { now: draft.now, claimLimitMs: DEFAULT_CLAIM_LIMIT_MS, exclusivePaths: false };
  const duplicates = checkDuplicates(examination.handoff, draft, rules);
  if (duplicates.length > 0 || !examination.policy.exclusivePaths) return duplicates;
  return exclusivePathFaults(draft, examination.handoff, terms);
}

function accept(
  draft: Draft,
  operation: Operation,
  terms: Terms,
  request: ClaimRequest,
  examined: Examined,
  standing: Standing,
): ClaimOutcome {
  const { caller, key, tokenSha256 } = request;
  const previous = draft.claim(key);
  const isTakeover = standing !== "free";
  const reserved = reserve(previous, { tokenSha256, arenas: terms.arenas, ...examined }, draft.now);
  draft.put("claim", key, reserved);

  const events: EventDraft[] = [{ event: "accepted" }];
  if (isTakeover || isClosed(operation))
    events.unshift(redelivery(operation, isTakeover ? "takeover" : "claimed after a rejection"));
  const taken = {
    ...unjudged(standing === "revoked" ? unstaged(draft, operation) : operation),
    notice: isTakeover ? operation.notice : undefined,
    claimedUnder: caller.registryVersion,
  };
  const answer = journal(draft, taken, {
    kind: "claim",
    decision: isTakeover ? "taken_over" : "accepted",
    actor: caller.name,
    events,
    conditions: operation.history.conditions?.evidence_unreachable
      ? { evidence_unreachable: false }
      : undefined,
  });
  if (request.mode === "next") draft.put("request", tokenSha256, answer);
  if (isClosed(operation)) tellDependants(draft, key);
  return { decision: "ACCEPT", epoch: reserved.epoch, operation: taken, claim: reserved, examined };
}

/** Nobody holds the attempt and nobody can, so it closes rather than wait for ever. */
function reject(draft: Draft, operation: Operation, caller: Caller, reasons: Reason[]): RefusalAnswer {
  const { receipt } = journal(draft, operation, {
    kind: "claim",
    decision: "denied",
    actor: caller.name,
    reasons,
    events: [{ event: "rejected", reason: reasons[0]?.code }],
    notice: { kind: "refused", reasons },
  });
  tellDependants(draft, operation.key);
  return { ...refusal(reasons), key: operation.key, receipt };
}
