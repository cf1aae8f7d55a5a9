import { GIT_PUSH } from "../api/roster.ts";
import type { RefusalAnswer } from "../api/views.ts";
import { refuseRequest } from "../decide/deliver.ts";
import type { Operation } from "../decide/operation.ts";
import { tokenFault } from "../decide/rights.ts";
import type { PlannedAction } from "../protocol/packet.ts";
import { type Reason, reason, refusal } from "../protocol/reasons.ts";
import { formatTime } from "../protocol/time.ts";
import { distinct, isText } from "../protocol/values.ts";
import { type Broker, withFreshChecks } from "./context.ts";
import { loadHandoff } from "./recheck.ts";

/** What a claim token opens: one handoff's remotes, for as long as it holds that handoff. */
export interface GitAccess {
  operation: Operation;
  tokenSha256: string;
  remote: string;
  /** Those that the plan pushes to on this remote. */
  branches: string[];
  bases: string[];
  /** Why a token that was once good opens nothing now. */
  fault: Reason | undefined;
}

export const isPushTo = (remote: string, branch?: string) => (planned: PlannedAction) =>
  planned.tool === GIT_PUSH &&
  planned.params?.remote === remote &&
  (branch === undefined || planned.params.branch === branch);

/** Undefined for a token that never held this key. */
export async function gitAccess(
  broker: Broker,
  key: string,
  remote: string,
  token: string,
): Promise<GitAccess | undefined> {
  const tokenSha256 = broker.crypto.sha256(token);
  const claim = await broker.ledger.get("claim", key);
  if (claim?.claim_token_sha256 !== tokenSha256 && !claim?.spent_tokens?.includes(tokenSha256))
    return undefined;
  const operation = await broker.ledger.get("operation", key);
  if (!operation?.terms) return undefined;

  const { terms, to, claimedUnder = 0 } = operation;
  const planned = (await loadHandoff(broker, terms)).planned_actions ?? [];
  const pushes = planned.filter(isPushTo(remote));
  const named = (param: string) => distinct(pushes.map(({ params }) => params?.[param]).filter(isText));
  const [branches, bases] = [named("branch"), named("base")];
  const enrolledAt = (await broker.roster.current()).enrolled.find(([name]) => name === to)?.[1];
  const faults = [
    tokenFault(operation, claim, tokenSha256),
    (enrolledAt === undefined || enrolledAt > claimedUnder) &&
      reason("unknown_agent", `${to} was revoked`, "to"),
    terms.expiresAt <= broker.ledger.now() &&
      reason("handoff_expired", `${key} expired at ${formatTime(terms.expiresAt)}`),
    branches.length === 0 && reason("effect_not_planned", `${key} plans no push to ${remote}`),
  ];
  return { operation, tokenSha256, remote, branches, bases, fault: faults.find(Boolean) || undefined };
}

/** Receipts a refusal of a git request that proposed nothing the barrier could judge. */
export function refuseGit(
  broker: Broker,
  { operation }: GitAccess,
  kind: "fetch" | "effect",
  fault: Reason,
): Promise<RefusalAnswer> {
  return withFreshChecks(broker, async ({ version }) => {
    const caller = { name: operation.to, isHuman: false, isOperator: false, registryVersion: version };
    const { receipt } = await broker.ledger.submit(refuseRequest, {
      caller,
      kind,
      key: operation.key,
      reasons: [fault],
    });
    return { ...refusal([fault]), key: operation.key, receipt };
  });
}
