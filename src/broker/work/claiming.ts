import type { InputOf } from "../../api/endpoints.ts";
import type { ClaimAnswer } from "../../api/views.ts";
import { examineStored } from "../../decide/commit/plan.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import type { Operation } from "../../decide/core/operation.ts";
import { type ClaimRequest, claim as claimRule } from "../../decide/work/take-claim.ts";
import { reason, refusal } from "../../protocol/reasons.ts";
import { SECOND } from "../../protocol/time.ts";
import { factsOf, loadStored } from "../commit/facts.ts";
import { decide, findVisible, type Request, refuseFor } from "../context.ts";
import { briefOf } from "../queries/views.ts";
import { BlockedInbox } from "./blocked-inbox.ts";

export async function claim(
  request: Request,
  { key, claim_token, takeover }: InputOf<"claim">,
): Promise<ClaimAnswer> {
  const operation = await findVisible(request, key);
  const answer =
    operation && (await tryClaim(request, operation, claim_token, takeover ? "takeover" : "plain"));
  const fault = operation
    ? reason(
        "packet_required",
        `${key} has no signed handoff to claim; accept it by reporting the event accepted`,
      )
    : unknownOperation(key);
  return answer ?? refuseFor(request, "claim", key, [fault]);
}

/** Undefined if the work is not there to be claimed. */
async function tryClaim(
  request: Request,
  operation: Operation,
  token: string,
  mode: ClaimRequest["mode"],
): Promise<ClaimAnswer | undefined> {
  const { broker, caller, membership } = request;
  const stored = await loadStored(broker, operation);
  if (!stored) return undefined;
  const { key } = operation;
  const { terms } = stored;
  const outcome = await decide(broker, claimRule, {
    caller,
    key,
    mode,
    tokenSha256: broker.crypto.sha256(token),
    packetSha256: terms.packetSha256,
    examination: examineStored(factsOf(broker, membership), stored),
  });
  if (outcome.decision === "SKIPPED") return undefined;
  if (outcome.decision === "HOLDS_OTHER") return claim(request, { key: outcome.key, claim_token: token });
  if (outcome.decision === "REJECT") return outcome;
  const { handoff, policy, defaultsApplied } = outcome.examined;
  return {
    decision: "ACCEPT",
    key,
    handoff_id: handoff.id,
    trace_id: handoff.trace_id,
    signature: "verified",
    defaults_applied: defaultsApplied.length > 0 ? defaultsApplied : undefined,
    approvals_deferred: outcome.claim.approvals_deferred,
    claim: { epoch: outcome.epoch },
    brief: briefOf(outcome.operation, terms, handoff, policy),
  };
}

/** Keys that a worker is trying for at this broker, which the next worker need not race it for. */
const contested = new WeakMap<object, Set<string>>();

export async function claimNext(
  request: Request,
  { claim_token, wait_seconds = 0 }: InputOf<"claimNext">,
): Promise<ClaimAnswer> {
  const { broker } = request;
  const earlier = (await broker.ledger.get("request", broker.crypto.sha256(claim_token)))?.key;
  if (earlier !== undefined) return claim(request, { key: earlier, claim_token });
  const watch = { timeoutMs: wait_seconds * SECOND, signal: wait_seconds > 0 ? request.signal() : undefined };
  const blocked = new BlockedInbox(request);
  const answer = await broker.watchers
    .until(() => takeFirstFree(request, claim_token, blocked), watch)
    .finally(blocked.close);
  // An idle worker asks all day, and finding nothing is no decision, so it leaves no receipt.
  return answer ?? refusal([reason("nothing_to_claim", `nothing is ready for ${request.caller.name}`)]);
}

async function takeFirstFree(
  request: Request,
  token: string,
  blocked: BlockedInbox,
): Promise<ClaimAnswer | undefined> {
  const { broker } = request;
  const trying = contested.get(broker) ?? new Set<string>();
  contested.set(broker, trying);
  for await (const keys of blocked.candidates()) {
    let isLearnt = false;
    for (const key of keys) {
      if (trying.has(key) || blocked.has(key)) continue;
      trying.add(key);
      const answer = await tryIfOurs(request, key, token).finally(() => trying.delete(key));
      if (answer?.decision === "ACCEPT") return answer;
      // The first is usually free. Where it is not, its neighbours seldom are.
      if (!isLearnt) await blocked.findBlocked(keys);
      isLearnt = true;
    }
  }
  return undefined;
}

async function tryIfOurs(request: Request, key: string, token: string): Promise<ClaimAnswer | undefined> {
  const operation = await request.broker.ledger.get("operation", key);
  return operation?.to === request.caller.name ? tryClaim(request, operation, token, "next") : undefined;
}
