// Which repository a request about a forge means, and whether its caller may use it.
import { fillCommand, grantCommand } from "../../api/commands.ts";
import { GIT_PUSH, PULL_REQUEST_EDIT } from "../../api/effect-types.ts";
import { typeGranted } from "../../api/effects.ts";
import type { ForgeScope } from "../../api/forge.ts";
import type { RefusalAnswer } from "../../api/views.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import type { Forge } from "../../connectors/forge/forge.ts";
import { requireForge } from "../../connectors/forge/forges.ts";
import { opensForge, requirePullRequest } from "../../connectors/forge/writing.ts";
import { isBranchName } from "../../connectors/git/branch-name.ts";
import { refuseEffect } from "../../connectors/request.ts";
import { grantState } from "../../decide/commit/grants.ts";
import { unknownOperation } from "../../decide/core/journal.ts";
import { isOpen, type Operation } from "../../decide/core/operation.ts";
import type { Grant } from "../../decide/core/records.ts";
import { enrolmentFault, notPermitted, tokenFault } from "../../decide/core/rights.ts";
import { reason } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { distinct } from "../../protocol/values.ts";
import { loadHandoff } from "../commit/facts.ts";
import { digestOf, findVisible, type Request, refuseFor } from "../context.ts";
import { ticketlessGrants } from "../work/ticketless.ts";
import { forgeRemote } from "./remotes.ts";

export interface Scope {
  remote: string;
  forge: Forge;
  /** The handoff that was named, and the branch that it pushes to. */
  operation?: Operation | undefined;
  branch?: string | undefined;
  /** With no ticket: those that open the forge. */
  grants?: Grant[] | undefined;
}

function assertNoFault(fault: ConstructorParameters<typeof EffectRefusal>[0] | undefined | false): void {
  if (fault) throw new EffectRefusal(fault);
}

async function underGrants(request: Request, named: string | undefined): Promise<Omit<Scope, "forge">> {
  const standing = await ticketlessGrants(request, named);
  if ("code" in standing) throw new EffectRefusal(standing);
  const grants = standing.filter(({ signed }) => opensForge(signed, { remote: signed.remote }));
  const [remote, other] = distinct(grants.map(({ signed }) => signed.remote));
  if (remote === undefined) {
    const present = standing.findLast(({ signed }) => typeGranted(signed) === GIT_PUSH)?.signed;
    const command = present
      ? grantCommand({ ...present, pull_requests: true })
      : fillCommand("waybill grant AGENT --push REMOTE:GLOB --paths GLOB --ticketless --review --pr", {
          AGENT: request.caller.name,
        });
    const cause = `no grant lets ${request.caller.name} use issues and pull requests`;
    throw refuseEffect("forge_not_granted", `${cause}. A person signs one with \`${command}\``);
  }
  if (other !== undefined) throw refuseEffect("params_invalid", `name the remote: ${remote} or ${other}`);
  return { remote, grants };
}

async function underHandoff(request: Request, key: string, scope: ForgeScope): Promise<Omit<Scope, "forge">> {
  const { broker, caller, membership } = request;
  const operation = await findVisible(request, key);
  if (!operation?.terms) throw new EffectRefusal(unknownOperation(key));
  const { terms } = operation;
  const push = (await loadHandoff(broker, terms)).planned_actions?.findLast(
    ({ tool, params }) => tool === GIT_PUSH && (scope.remote ?? params?.remote) === params?.remote,
  );
  if (!push)
    throw refuseEffect("effect_not_planned", `${key} plans no push to ${scope.remote ?? "any remote"}`);
  const found = { remote: String(push.params?.remote), branch: String(push.params?.branch), operation };
  if (caller.isHuman) return found;
  assertNoFault(
    caller.name !== operation.to && notPermitted(`its receiver, ${operation.to},`, "use its forge"),
  );
  if (terms.ticketless) return { ...found, ...(await underGrants(request, found.remote)) };

  const now = broker.ledger.now();
  const grant = terms.grant && grantState(await broker.ledger.get("grant", terms.grant), now);
  assertNoFault(
    tokenFault(operation, await broker.ledger.get("claim", key), digestOf(broker, scope.claim_token)),
  );
  assertNoFault(enrolmentFault(operation, membership.enrolled));
  assertNoFault(
    !isOpen(operation) &&
      reason("operation_ended", `${key} is finished, so its token no longer opens the repository`),
  );
  assertNoFault(
    terms.expiresAt <= now && reason("handoff_expired", `${key} expired at ${formatTime(terms.expiresAt)}`),
  );
  assertNoFault(
    (grant === "revoked" || grant === "expired") && reason("grant_ended", `grant ${terms.grant} is ${grant}`),
  );
  assertNoFault(
    !terms.onRequest?.includes(PULL_REQUEST_EDIT) &&
      reason("forge_not_granted", `${key} does not include issues and pull requests`),
  );
  return found;
}

/** A person may read any remote, as they may see any work. */
function asPerson({ broker }: Request, named: string | undefined): Omit<Scope, "forge"> {
  const [remote, other] = named === undefined ? Object.keys(broker.home.settings.remotes) : [named];
  if (remote === undefined || !broker.remotes(remote))
    throw refuseEffect("remote_unknown", `the broker has no remote${remote ? ` called ${remote}` : ""}`);
  if (other !== undefined) throw refuseEffect("params_invalid", `name the remote: ${remote} or ${other}`);
  return { remote };
}

/** Runs `work` at the forge that the scope opens. A refusal on the way is receipted, and is the answer. */
export async function inScope<T>(
  request: Request,
  input: ForgeScope,
  work: (scope: Scope) => Promise<T>,
): Promise<T | RefusalAnswer> {
  const { key, remote } = input;
  try {
    const found =
      key !== undefined
        ? await underHandoff(request, key, input)
        : request.caller.isHuman
          ? asPerson(request, remote)
          : await underGrants(request, remote);
    const forge = await requireForge(found.remote, forgeRemote(request.broker.home, found.remote));
    return await work({ ...found, forge });
  } catch (error) {
    if (error instanceof EffectRefusal) return refuseFor(request, "forge", key, [error.reason]);
    throw error;
  }
}

export function branchMeant(scope: Scope, branch = scope.branch): string {
  if (branch === undefined) throw refuseEffect("params_invalid", "name a branch, or a pull request's number");
  if (!isBranchName(branch)) throw refuseEffect("bad_branch", `${branch} cannot name a branch`);
  return branch;
}

/** The one with this number, or the branch's: that which is open, or else its latest. */
export async function numberMeant(
  scope: Scope,
  input: { number?: number | undefined; branch?: string | undefined },
) {
  if (input.number !== undefined) return input.number;
  const branch = branchMeant(scope, input.branch);
  const pulls = await scope.forge.pullRequestsFrom(branch, "recent");
  const pull = pulls.find(({ state }) => state === "open") ?? pulls[0];
  if (!pull) throw refuseEffect("pull_request_missing", `${branch} has no pull request`);
  return pull.number;
}

export const pullRequestMeant = async (scope: Scope, input: Parameters<typeof numberMeant>[1]) =>
  requirePullRequest(scope.forge, await numberMeant(scope, input));
