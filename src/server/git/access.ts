import { GIT_PUSH } from "../../api/effect-types.ts";
import type { RefusalAnswer } from "../../api/views.ts";
import { loadHandoff } from "../../broker/commit/facts.ts";
import { type Broker, withFreshChecks } from "../../broker/context.ts";
import { isPushTo } from "../../connectors/git/connector.ts";
import type { Operation } from "../../decide/core/operation.ts";
import { enrolmentFault, tokenFault } from "../../decide/core/rights.ts";
import { refuseRequest } from "../../decide/work/deliver.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { distinct, isText } from "../../protocol/values.ts";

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
  /** The work is done. The token reads nothing more, and can only ask about a push that it has made. */
  isFinished: boolean;
}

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

  const { terms } = operation;
  const planned = (await loadHandoff(broker, terms)).planned_actions ?? [];
  const pushes = planned.filter(isPushTo(remote));
  const named = (param: string) => distinct(pushes.map(({ params }) => params?.[param]).filter(isText));
  const [branches, bases] = [named("branch"), named("base")];
  const faults = [
    tokenFault(operation, claim, tokenSha256),
    enrolmentFault(operation, (await broker.membership.current()).enrolled),
    terms.expiresAt <= broker.ledger.now() &&
      reason("handoff_expired", `${key} expired at ${formatTime(terms.expiresAt)}`),
    branches.length === 0 && reason("effect_not_planned", `${key} plans no push to ${remote}`),
  ];
  const fault = faults.find(Boolean) || undefined;
  return { operation, tokenSha256, remote, branches, bases, fault, isFinished: claim.state !== "RESERVED" };
}

export const finishedFault = ({ operation }: GitAccess) =>
  reason("operation_ended", `${operation.key} is finished, so its token no longer opens the repository`);

/** The commits that the handoff has landed on this remote. */
export function landedCommits({ operation, remote }: GitAccess): string[] {
  const pushes = (operation.executed ?? []).filter(
    ({ type, pins }) => type === GIT_PUSH && pins.remote === remote,
  );
  return distinct(pushes.map(({ pins }) => pins.commit).filter(isText));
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
