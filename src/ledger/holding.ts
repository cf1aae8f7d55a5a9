import type { Handoff } from "../protocol/packet.ts";
import { type Reason, reason } from "../protocol/reasons.ts";
import { formatTime, HOUR, parseTime } from "../protocol/time.ts";
import { distinct, isAbsent } from "../protocol/values.ts";
import { type Claim, type Claims, stateOf } from "./claim-record.ts";
import { unresolvedActions } from "./effects.ts";

export const DEFAULT_CLAIM_LIMIT_MS = 24 * HOUR;

/** The spelling of times in a JSON ledger. */
export function ledgerTime(now: number): string {
  return formatTime(now).replace("Z", "000+00:00");
}

export function isWithinLimit(claim: Claim, now: number, claimLimitMs: number): boolean {
  const reservedAt = parseTime(claim.reserved_at ?? claim.accepted_at, { assumeUtc: true });
  return reservedAt !== undefined && now - reservedAt <= claimLimitMs;
}

export interface Reservation {
  handoff: Handoff;
  packetSha256: string;
  signatureVerified: boolean;
  approvalsDeferred: string[];
  tokenSha256: string;
  arenas?: string[] | undefined;
}

/** A new epoch. Of the one before, only its effects and its spent token remain. */
export function reserve(
  previous: Claim | undefined,
  reservation: Reservation,
  now: number,
): Claim & { epoch: number } {
  const { handoff, approvalsDeferred } = reservation;
  return {
    state: "RESERVED",
    handoff_id: handoff.id,
    trace_id: handoff.trace_id,
    from: handoff.from,
    to: handoff.to,
    reserved_at: ledgerTime(now),
    signature: reservation.signatureVerified ? "verified" : "absent",
    epoch: previous ? (previous.epoch ?? 1) + 1 : 1,
    packet_sha256: reservation.packetSha256,
    claim_token_sha256: reservation.tokenSha256,
    spent_tokens: previous?.claim_token_sha256
      ? [...(previous.spent_tokens ?? []), previous.claim_token_sha256]
      : undefined,
    owned_paths: handoff.scope.owned_paths,
    arenas: reservation.arenas,
    depends_on: handoff.depends_on?.length ? handoff.depends_on : undefined,
    approvals_deferred: approvalsDeferred.length > 0 ? approvalsDeferred : undefined,
    effects: previous?.effects,
  };
}

export function completed(claim: Claim, now: number): Claim {
  return { ...claim, state: "COMPLETED", completed_at: ledgerTime(now) };
}

export function released(claim: Claim, now: number): Claim {
  return { ...claim, state: "RELEASED", released_at: ledgerTime(now) };
}

/** What somebody shows to prove that a claim is theirs. A member that is undefined is not compared. */
export interface Holder {
  handoffId?: unknown;
  packetSha256?: string | undefined;
  tokenSha256?: string | undefined;
  tokenRequired: boolean;
}

/** The claim, if it is this holder's and was not released. */
export function heldBy(claim: Claim | undefined, holder: Holder): { claim: Claim } | { fault: Reason } {
  if (!claim || claim.state === "RELEASED") {
    return {
      fault: reason(
        "completion_unknown_key",
        claim ? "the claim was released" : "this key was never claimed",
      ),
    };
  }
  const differs = (recorded: unknown, shown: unknown) =>
    !isAbsent(recorded) && shown !== undefined && recorded !== shown;
  if (differs(claim.handoff_id, holder.handoffId)) {
    return { fault: reason("completion_handoff_mismatch", `handoff ${claim.handoff_id} holds this key`) };
  }
  if (differs(claim.packet_sha256, holder.packetSha256)) {
    return {
      fault: reason("completion_packet_mismatch", "the packet differs from the one that was claimed"),
    };
  }
  if (differs(claim.claim_token_sha256, holder.tokenSha256)) {
    return { fault: reason("claim_token_invalid", "the claim token does not belong to the present claim") };
  }
  if (holder.tokenRequired && holder.tokenSha256 === undefined) {
    return { fault: reason("claim_token_required", "no claim token was given") };
  }
  return { claim };
}

export function dependencyFaults(keys: readonly string[], claims: Pick<Claims, "claim">): Reason[] {
  const found = distinct(keys).map((key) => ({ key, claim: claims.claim(key) }));
  const open = found.filter(({ claim }) => claim && stateOf(claim) !== "COMPLETED").map(({ key }) => key);
  const unknown = found.filter(({ claim }) => !claim).map(({ key }) => key);
  return [
    ...(open.length > 0 ? [reason("dependency_incomplete", `not completed yet: ${open.join(", ")}`)] : []),
    ...(unknown.length > 0 ? [reason("dependency_unknown", `not claimed yet: ${unknown.join(", ")}`)] : []),
  ];
}

export interface ReleaseTerms {
  now: number;
  claimLimitMs: number;
  force: boolean;
}

/** Force overrides a claim's age, and never an effect that may still land. */
export function releasable(
  claim: Claim | undefined,
  terms: ReleaseTerms,
): { claim: Claim } | { fault: Reason } {
  if (claim?.state !== "RESERVED") return { fault: reason("release_not_reserved", "nobody holds this key") };
  const unresolved = unresolvedActions(claim);
  if (unresolved.length > 0) {
    return {
      fault: reason("release_effect_unreconciled", `the outcome of ${unresolved.join(", ")} is not known`),
    };
  }
  if (!terms.force && isWithinLimit(claim, terms.now, terms.claimLimitMs)) {
    return { fault: reason("release_claim_fresh", "the claim has not run out of time") };
  }
  return { claim };
}
