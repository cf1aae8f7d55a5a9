// Work with no ticket: the broker writes a handoff inside a person's grant, and claims it for the agent, in one step.
import { type SignedGrant, typeGranted } from "../../api/effects.ts";
import { describeLimits, isWithinLimits } from "../../api/grant-limits.ts";
import type { RefusalAnswer, StoredFile } from "../../api/views.ts";
import { BARRIER } from "../../api/vocabulary.ts";
import type { Examined } from "../../checker/examine.ts";
import { reserve } from "../../ledger/holding.ts";
import type { Handoff, Params } from "../../protocol/packet.ts";
import { type Reason, reason } from "../../protocol/reasons.ts";
import { DAY, formatTime, HOUR, parseTime, SECOND } from "../../protocol/time.ts";
import type { BrokerFacts } from "../commit/facts.ts";
import { grantState, isForTarget, opensOneOff, sponsorFault } from "../commit/grants.ts";
import { endTicketless } from "../commit/ticketless.ts";
import { assertRegistryVersion, type Draft, rule } from "../core/draft.ts";
import { journal, refuse } from "../core/journal.ts";
import { isFollowing, isPending, lapsesAt, type Operation } from "../core/operation.ts";
import { type Grant, ofAgent } from "../core/records.ts";
import { holdFault, unresolvedFault } from "../core/rights.ts";
import { type Consignment, recordDelivery } from "./deliver.ts";
import { exclusivePathFaults } from "./exclusive-paths.ts";

/** Silence between two effects is no trouble, so the limit on it is never reached. */
const NEVER_STUCK_SECONDS = (3650 * DAY) / SECOND;

const signedAt = ({ signed }: Grant) => parseTime(signed.signed_at) ?? 0;

const mayCover = (grant: SignedGrant, type: string) => !grant.review && typeGranted(grant) === type;

/** Of the grants that a token stands under, the newest that is for this target and has a use left. */
export function chooseGrant(
  { kinds, now }: BrokerFacts,
  grants: readonly Grant[],
  { type, target, values }: { type: string; target: Params; values?: Params | undefined },
): Grant | Reason {
  const kind = kinds.get(type);
  // What a person reviews should not take the uses of a grant that spares reviews.
  const spares = ({ signed }: Grant) => Number(kind?.oneOff !== undefined && mayCover(signed, type));
  const fitting = grants
    .filter(({ signed }) => isForTarget(signed, kind, target) || opensOneOff(signed, kind, target))
    .filter(({ signed }) => isWithinLimits(signed.limits, values))
    .sort((a, b) => spares(a) - spares(b) || signedAt(b) - signedAt(a));
  const covered = grants.map(
    ({ signed: { id, remote, branches, limits } }) =>
      `grant ${id} covers only ${remote}:${branches}${limits ? `, where ${describeLimits(limits)}` : ""}`,
  );
  return (
    fitting.find((grant) => grantState(grant, now) === "live") ??
    fitting[0] ??
    reason("exceeds_grant", covered.join("; "))
  );
}

export interface Outline {
  key: string;
  id: string;
  traceId: string;
  /** The name of its one action, its kind, and what it acts on. */
  action: string;
  type: string;
  target: Params;
  purpose: string;
  /** The signed grant, which the packet carries as its evidence. */
  file: StoredFile;
}

/** All that it allows is the grant's. The agent chooses only the target. */
export function composeTicketless(facts: BrokerFacts, grant: SignedGrant, outline: Outline): Handoff {
  const { action, file, type: tool, target } = outline;
  const { oneOff, arena, powersOf } = facts.kinds.get(tool) ?? {};
  const isOfBranch = tool === typeGranted(grant);
  const onRequest = [...facts.kinds.values()].flatMap((kind) =>
    isOfBranch && kind.isInGrant?.(grant) ? [kind.type] : [],
  );
  const { maxTtlHours = Number.POSITIVE_INFINITY } = facts.registry.policyFor(grant.receiver);
  const expiry = Math.min(parseTime(grant.expires_at) ?? 0, facts.now + maxTtlHours * HOUR);
  return {
    schema_version: "0.1",
    id: outline.id,
    idempotency_key: outline.key,
    trace_id: outline.traceId,
    from: BARRIER,
    to: grant.receiver,
    purpose: outline.purpose,
    on_failure: "request_human",
    inputs: { state_revision: "1", artifact_refs: [{ path: file.path, sha256: file.sha256 }] },
    scope: { owned_paths: oneOff && !arena ? [] : grant.paths, forbidden: [] },
    authority: {
      allowed_tools: [tool],
      approval_required_for: [],
      budget: { tokens: 0, usd: 0, minutes: 0 },
    },
    planned_actions: [
      { name: action, tool, params: oneOff ? target : { ...target, base: grant.base, ...powersOf?.(grant) } },
    ],
    acceptance: {
      output_schema: "waybill.change",
      required_evidence: ["grant"],
      evidence: [{ kind: "grant", ref: file.path, sha256: file.sha256 }],
      expires_at: formatTime(Math.floor(expiry)),
    },
    waybill: {
      issued_at: formatTime(facts.now),
      restored_at: facts.restoredAt,
      grant: grant.id,
      ticketless: true,
      on_request: onRequest.length > 0 && !oneOff ? onRequest : undefined,
      optional_actions: oneOff ? undefined : [action],
      limits: { evidence_seconds: NEVER_STUCK_SECONDS },
    },
  };
}

/** Whether a line's latest handoff takes a further effect that comes under this grant. `ofLatest` is that handoff's own. */
export function isContinued(
  latest: Operation | undefined,
  { grant, ofLatest }: { grant: string | undefined; ofLatest: Grant | undefined },
  now: number,
): latest is Operation {
  if (!latest?.terms || (lapsesAt(latest) ?? now) <= now) return false;
  // What waits under an earlier grant is not dropped for a later one, while it can still land.
  return (
    latest.terms.grant === grant ||
    ((isPending(latest) || isFollowing(latest)) && grantState(ofLatest, now) === "live")
  );
}

export interface Beginning extends Consignment {
  line: string;
  examined: Examined;
  /** Of a token that nobody has: the agent holds this claim by being who it is. */
  tokenSha256: string;
}

/** Of any number of first effects on one line, one begins its handoff, and the others are given that one. */
export const begin = rule((draft, beginning: Beginning): { key: string } | RefusalAnswer => {
  const { caller, handoff, terms, examined, tokenSha256 } = beginning;
  const { idempotency_key: key, to } = handoff;
  assertRegistryVersion(draft, caller.registryVersion);
  // A one-off effect may have landed since, and a request that is sent again must not begin a second.
  const requestId = terms.ticketless?.isOneOff ? caller.requestId : undefined;
  const begun = requestId === undefined ? undefined : draft.get("request", requestId)?.key;
  if (begun !== undefined) return { key: begun };
  const lineId = ofAgent(to, beginning.line);
  const line = draft.get("line", lineId);
  const latest = line?.handoff === undefined ? undefined : draft.get("operation", line.handoff);
  const before = latest?.followed;
  const ofLatest = latest?.terms?.grant === undefined ? undefined : draft.get("grant", latest.terms.grant);
  if (isContinued(latest, { grant: terms.grant, ofLatest }, draft.now)) return { key: latest.key };

  const request = { kind: "send", actor: caller.name, details: { grant: terms.grant } };
  const fault = beginningFault(draft, beginning, latest);
  if (fault) return refuse(draft, request, fault);
  if (line?.handoff !== undefined) endTicketless(draft, line.handoff, `${key} carries on from it`);
  const rivals = examined.policy.exclusivePaths ? exclusivePathFaults(draft, handoff, terms) : [];
  if (rivals.length > 0) return refuse(draft, request, ...rivals);

  draft.put("line", lineId, { ...line, handoff: key });
  if (requestId !== undefined) draft.put("request", requestId, { decision: "RECORDED", key });
  recordDelivery(draft, beginning, {
    details: {
      granted_by: terms.sponsor,
      signed_with: terms.ticketless?.publicKey,
      run: caller.run?.receipt,
    },
  });
  draft.put("claim", key, reserve(undefined, { tokenSha256, arenas: terms.arenas, ...examined }, draft.now));
  // What was followed under an earlier grant is still open.
  const followed =
    before && !before.end && terms.onRequest ? { ...before, isHandedIn: undefined } : undefined;
  const delivered = draft.get("operation", key);
  if (!delivered) throw new Error(`${key} was not delivered`);
  journal(
    draft,
    { ...delivered, claimedUnder: caller.registryVersion, followed },
    { kind: "claim", decision: "accepted", actor: to, events: [{ event: "accepted" }] },
  );
  return { key };
});

function beginningFault(draft: Draft, { handoff, terms }: Beginning, latest: Operation | undefined) {
  const { idempotency_key: key } = handoff;
  const unresolved = latest && unresolvedFault(latest);
  return (
    sponsorFault(draft, terms.grant, { isNew: true }) ??
    holdFault(draft, handoff) ??
    (unresolved && { ...unresolved, message: `under ${latest.key}, ${unresolved.message}` }) ??
    (draft.get("operation", key) || draft.claim(key) ? reason("key_in_use", `${key} is taken`) : undefined)
  );
}
