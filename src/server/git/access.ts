import { GIT_PUSH, GIT_TAG, PULL_REQUEST_EDIT } from "../../api/effect-types.ts";
import { submodulesIn } from "../../api/submodules.ts";
import type { RefusalAnswer } from "../../api/views.ts";
import { expectProposal } from "../../broker/commit/expect.ts";
import { loadHandoff } from "../../broker/commit/facts.ts";
import { type Broker, withFreshChecks } from "../../broker/context.ts";
import { noteSeen } from "../../broker/identity/sightings.ts";
import { EffectRefusal } from "../../connectors/connector.ts";
import { isPushTo, requireRemote } from "../../connectors/git/connector.ts";
import { ZERO_ID } from "../../connectors/git/refs.ts";
import type { GitRemote } from "../../connectors/git/remote-types.ts";
import { pushAdvertisement } from "../../connectors/git/serve/receive-pack.ts";
import { isTagAt } from "../../connectors/git/tag-connector.ts";
import { isExecuted, type Operation } from "../../decide/core/operation.ts";
import { enrolmentFault, tokenFault } from "../../decide/core/rights.ts";
import { refuseRequest } from "../../decide/work/deliver.ts";
import { type Reason, reason, refusal } from "../../protocol/reasons.ts";
import { formatTime } from "../../protocol/time.ts";
import { distinct, isText } from "../../protocol/values.ts";
import type { Gateway } from "./gateway.ts";
import { proposePush } from "./push.ts";

/** What a claim token opens: one handoff's remotes, for as long as it holds that handoff. */
interface GitAccess {
  operation: Operation;
  tokenSha256: string;
  remote: string;
  /** Those that the plan pushes to on this remote. */
  branches: string[];
  bases: string[];
  mayUploadLfs: boolean;
  submodules: string[];
  /** Why a token that was once good opens nothing now. */
  fault: Reason | undefined;
  /** The work is done. The token reads nothing more, and can only ask about a push that it has made. */
  isFinished: boolean;
}

/** Undefined for a token that never held this key. */
async function gitAccess(
  broker: Broker,
  key: string,
  remote: string,
  tokenSha256: string,
): Promise<GitAccess | undefined> {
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
    branches.length === 0 &&
      !planned.some(isTagAt(remote)) &&
      reason("effect_not_planned", `${key} plans no push to ${remote}`),
  ];
  const fault = faults.find(Boolean) || undefined;
  // A packet that an agent wrote under a grant has only what the grant has.
  const grant = terms.grant === undefined ? undefined : await broker.ledger.get("grant", terms.grant);
  const granted = terms.grant === undefined ? undefined : submodulesIn(grant?.signed);
  // An amendment cannot change a push that has landed, so those that are still to come have the terms in force.
  const open = pushes.filter(({ name }) => !isExecuted(operation, name));
  const inForce = open.length > 0 ? open : pushes.slice(-1);
  const submodules = inForce
    .flatMap(({ params }) => submodulesIn(params))
    .filter((name) => granted?.includes(name) ?? true);
  const mayUploadLfs = inForce.some(({ params }) => params?.lfs === true);
  const isFinished = claim.state !== "RESERVED";
  return { operation, tokenSha256, remote, branches, bases, mayUploadLfs, submodules, fault, isFinished };
}

const finishedFault = ({ operation }: GitAccess) =>
  reason("operation_ended", `${operation.key} is finished, so its token no longer opens the repository`);

/** The commits that the handoff has landed on this remote. */
function landedCommits({ operation, remote }: GitAccess): string[] {
  const pushes = (operation.executed ?? []).filter(
    ({ type, pins }) => type === GIT_PUSH && pins.remote === remote,
  );
  return distinct(pushes.map(({ pins }) => pins.commit).filter(isText)).filter(
    (commit) => commit !== ZERO_ID,
  );
}

/** The tags that the handoff has made on this remote, and that are there still. */
async function landedTags({ operation, remote }: GitAccess, git: GitRemote): Promise<Map<string, string>> {
  const tags = new Map<string, string>();
  for (const { type, pins } of operation.executed ?? []) {
    const { tag = "", object = "" } = pins;
    if (type === GIT_TAG && pins.remote === remote && (await git.tagged(tag)) === object)
      tags.set(tag, object);
  }
  return tags;
}

function refuseGit(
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

/** Undefined for a token that never held this key. */
export async function claimGateway(
  broker: Broker,
  key: string,
  remote: string,
  tokenSha256: string,
): Promise<Gateway | undefined> {
  const access = await gitAccess(broker, key, remote, tokenSha256);
  if (!access) return undefined;
  const { operation, fault, isFinished, branches, bases, mayUploadLfs, submodules } = access;
  if (!fault) noteSeen(broker, await broker.membership.current(), operation.to);
  const planned = () => {
    if (fault) throw new EffectRefusal(fault);
    return requireRemote(broker.remotes, remote);
  };
  const readable = () => {
    const git = planned();
    if (isFinished) throw new EffectRefusal(finishedFault(access));
    return git;
  };
  return {
    situation: { remote },
    readable,
    terms: () => ({ git: planned(), agent: operation.to, remote, bases, mayUploadLfs, submodules }),
    opensForge: access.operation.terms?.onRequest?.includes(PULL_REQUEST_EDIT),
    refuse: (kind, cause) => refuseGit(broker, access, kind, cause),
    // Finished work may repeat its push, and learns of no commit but its own.
    async advertisePush() {
      const landed = isFinished ? landedCommits(access) : [];
      const tags = isFinished ? await landedTags(access, planned()) : new Map();
      if (landed.length + tags.size === 0) {
        const advertising = readable().advertisePush(branches, bases);
        for (const branch of branches.slice(0, 1))
          void expectProposal(broker, key, GIT_PUSH, { remote, branch });
        return advertising;
      }
      const tips = await planned().tips(branches);
      // For a branch that is not named, git sends its push, and the answer to that says where things stand.
      return pushAdvertisement(new Map([...tips].filter(([, tip]) => landed.includes(tip))), landed, tags);
    },
    spool: (pack) => planned().spool(pack),
    async decideRef(pushed, push) {
      if (fault) return refuseGit(broker, access, "effect", fault);
      return { key, ...(await proposePush(broker, key, tokenSha256, { remote, ...pushed }, push)) };
    },
  };
}
